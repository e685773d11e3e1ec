import { Worker } from 'node:worker_threads';
import { setWasmFlags } from './wasm-flags';
import { WORKER_URL } from './worker/location';

/** A thread with PGlite's code, which touches no database until it is asked to open one. */
export interface Thread {
  readonly worker: Worker;
  /** Settles when the thread has ended, with what it threw. */
  readonly exited: Promise<Error | undefined>;
}

let prepared: Thread | undefined;

/** Starts the thread early, so that it loads PGlite while the caller loads its own code. */
export function prepareThread(): void {
  prepared ??= startThread();
}

export function takeThread(): Thread {
  const thread = prepared ?? startThread();
  prepared = undefined;
  return thread;
}

function startThread(): Thread {
  setWasmFlags();
  // A thread inherits its process's flags, and can't start with some of them, such as --input-type.
  const worker = new Worker(WORKER_URL, { execArgv: [] });
  let thrown: Error | undefined;
  worker.on('error', (error) => (thrown = error));
  return { worker, exited: new Promise((resolve) => worker.on('exit', () => resolve(thrown))) };
}
