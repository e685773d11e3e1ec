import { once } from 'node:events';
import { isMainThread, parentPort } from 'node:worker_threads';
import type { StartReport } from '@coppice/profile/gateway-record';
import type { Logger } from '@coppice/runtime';

/** Under the time after which `coppice gateway stop` and compose send SIGKILL. */
const STOP_TIMEOUT_MS = 45_000;

interface StopStep {
  readonly name: string;
  readonly run: () => Promise<void> | void;
}

/** The life of a serving process. What it starts is stopped in the opposite order. */
export class Lifetime {
  readonly log: Logger;
  /** The process is another program's, so nobody may end it to stop the services. */
  readonly isHosted: boolean;
  readonly #stopRequest = new AbortController();
  readonly #steps: StopStep[] = [];
  #stopTimer: NodeJS.Timeout | undefined;

  constructor(log: Logger, { isHosted = !isMainThread } = {}) {
    this.log = log;
    this.isHosted = isHosted;
  }

  /** Aborted once a stop has been asked for. */
  get signal(): AbortSignal {
    return this.#stopRequest.signal;
  }

  onStop(name: string, run: StopStep['run']): void {
    this.#steps.push({ name, run });
  }

  /** Asking again changes nothing: several commands may stop one process at once. */
  requestStop(reason: string): void {
    if (this.signal.aborted) return;
    this.log.info({ reason }, 'Stopping');
    this.#stopTimer = setTimeout(() => {
      this.log.error('The stop took too long');
      process.exit(1);
    }, STOP_TIMEOUT_MS);
    this.#stopRequest.abort();
  }

  /** Starts, serves until a stop is asked for, and stops. A stop doesn't wait for a start that is waiting. */
  async run(start: () => Promise<void>): Promise<void> {
    const stopRequested = once(this.signal, 'abort');
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => this.requestStop(signal));
    // A thread gets no signals.
    parentPort?.once('message', () => this.requestStop('the host asked'));
    try {
      await Promise.race([start(), stopRequested]);
      if (!this.signal.aborted) await reportStart({ ready: true });
      await stopRequested;
    } finally {
      await this.stop('the start failed');
    }
  }

  async stop(reason: string): Promise<void> {
    this.requestStop(reason);
    for (let step = this.#steps.pop(); step; step = this.#steps.pop()) {
      try {
        await step.run();
      } catch (error) {
        this.log.error({ err: error }, `Stopping ${step.name} failed`);
      }
    }
    clearTimeout(this.#stopTimer);
  }
}

/** Tells the command, the supervisor or the host that started this, if one did and is still there. */
export function reportStart(report: StartReport): Promise<void> {
  return new Promise((resolve) => {
    parentPort?.postMessage(report);
    if (!parentPort && process.connected) process.send?.(report, () => resolve());
    else resolve();
  });
}
