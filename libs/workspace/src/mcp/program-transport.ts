import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { describeError, LIMITS, required } from '@coppice/protocol';
import {
  type JSONRPCMessage,
  ReadBuffer,
  serializeMessage,
  type Transport,
} from '@modelcontextprotocol/client';
import { hasErrorCode, resolveDirectory } from '../files/place';
import { OutputBuffer } from '../output/output-buffer';
import { startWatchdog, type Watchdog } from '../process/watchdog';
import { within } from '../process/within';
import type { ProgramTarget } from './launch';

/** For a server to exit by itself once its stdin closes, and for its last output once it has. */
const GRACE_MS = 500;
const KEPT_STDERR_BYTES = 64 * 1024;

/** The stdio transport, under the watchdog that commands have: the SDK's own would let a server outlive the host. */
export class ProgramTransport implements Transport {
  onclose?: () => void;
  onerror?: (error: Error) => void;
  onmessage?: (message: JSONRPCMessage) => void;
  /** Why it ended, if we didn't end it. */
  ending: string | undefined;
  readonly #errorOutput = new OutputBuffer(KEPT_STDERR_BYTES);
  readonly #incoming = new ReadBuffer({ maxBufferSize: LIMITS.attachmentBytes });
  #child: ChildProcessWithoutNullStreams | undefined;
  #watchdog: Watchdog | undefined;
  #starting: Promise<void> | undefined;
  #pipesClosed: Promise<unknown> = Promise.resolve();
  #closing: Promise<void> | undefined;
  readonly #target: ProgramTarget;

  constructor(target: ProgramTarget) {
    this.#target = target;
  }

  get lastOutput(): string {
    return this.#errorOutput.contents().toString().trim();
  }

  start(): Promise<void> {
    return (this.#starting = this.#launch());
  }

  send(message: JSONRPCMessage): Promise<void> {
    required(this.#child, 'the server').stdin.write(serializeMessage(message));
    return Promise.resolve();
  }

  close(): Promise<void> {
    return (this.#closing ??= this.#end());
  }

  async #launch(): Promise<void> {
    const { command, args, env, inheritedEnv } = this.#target;
    const cwd = await resolveDirectory(this.#target.cwd);
    this.#watchdog = startWatchdog();
    const child = spawn(command, args, {
      cwd,
      detached: true,
      env: { ...inheritedEnv, ...env, ...this.#watchdog.mark },
    });
    await once(child, 'spawn').catch((error: unknown) => {
      if (!hasErrorCode(error, 'ENOENT')) throw error;
      // What follows a space may be arguments, and so a secret.
      const [first, ...rest] = command.split(' ');
      const named = rest.length > 0 ? `${first} …: if it has arguments, they go in \`args\`` : command;
      throw new Error(`There is no program ${named}.`);
    });
    this.#watchdog.guard(required(child.pid, 'pid'));
    this.#child = child;
    this.#pipesClosed = new Promise((resolve) => child.once('close', resolve));
    // A write fails only once the server has gone, and its exit says more.
    child.stdin.on('error', () => undefined);
    child.stdout.on('data', (chunk: Buffer) => this.#receive(chunk));
    child.stderr.on('data', (chunk: Buffer) => this.#errorOutput.append(chunk));
    child.once('exit', (code, signal) =>
      this.#fail(signal ? `It was killed by ${signal}.` : `It exited with code ${code}.`),
    );
  }

  #receive(chunk: Buffer): void {
    try {
      this.#incoming.append(chunk);
    } catch {
      return this.#fail(`It sent a message over the limit of ${LIMITS.attachmentBytes / 2 ** 20} MB.`);
    }
    for (;;) {
      try {
        const message = this.#incoming.readMessage();
        if (!message) return;
        this.onmessage?.(message);
      } catch (error) {
        // Some servers log JSON to stdout.
        this.onerror?.(new Error(describeError(error)));
      }
    }
  }

  #fail(ending: string): void {
    if (!this.#closing) this.ending = ending;
    void this.close();
  }

  async #end(): Promise<void> {
    await this.#starting?.catch(() => undefined);
    this.#child?.stdin.end();
    await within(GRACE_MS, this.#pipesClosed);
    await this.#watchdog?.sweep();
    for (const stream of this.#child?.stdio ?? []) stream?.destroy();
    this.onclose?.();
  }
}
