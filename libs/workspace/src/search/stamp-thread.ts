// Reads files' stamps on a second core. Node's asynchronous `lstat` costs the main thread more than the call itself.
import { Worker } from 'node:worker_threads';

/** What changes whenever a file does. */
export interface Stamp {
  readonly inode: number;
  readonly changedAtMs: number;
}

const SCRIPT = String.raw`
const { lstatSync } = require('node:fs');
const { parentPort } = require('node:worker_threads');
parentPort.on('message', ({ prefix, joined }) => {
  const paths = joined.split('\0');
  const numbers = new Float64Array(2 * paths.length).fill(NaN);
  paths.forEach((path, index) => {
    try {
      const { ino, ctimeMs } = lstatSync(prefix + path);
      numbers.set([ino, ctimeMs], 2 * index);
    } catch {}
  });
  parentPort.postMessage(numbers, [numbers.buffer]);
});`;

export class StampThread {
  readonly #worker = new Worker(SCRIPT, { eval: true, execArgv: [], env: {} });
  /** It answers in order. */
  readonly #waiting: ((numbers?: Float64Array) => void)[] = [];
  #hasEnded = false;

  constructor() {
    this.#worker.on('message', (numbers: Float64Array) => this.#waiting.shift()?.(numbers));
    this.#worker.on('error', () => undefined);
    this.#worker.on('exit', () => {
      this.#hasEnded = true;
      for (const answer of this.#waiting.splice(0)) answer();
    });
    this.#worker.unref();
  }

  /** It never rejects. A stamp that couldn't be read equals no other. */
  async read(prefix: string, paths: readonly string[]): Promise<Stamp[]> {
    const numbers = await new Promise<Float64Array | undefined>((resolve) => {
      if (this.#hasEnded) return resolve(undefined);
      this.#waiting.push(resolve);
      this.#worker.postMessage({ prefix, joined: paths.join('\0') });
    });
    return paths.map((_, index) => ({
      inode: numbers?.[2 * index] ?? NaN,
      changedAtMs: numbers?.[2 * index + 1] ?? NaN,
    }));
  }

  close(): void {
    void this.#worker.terminate();
  }
}
