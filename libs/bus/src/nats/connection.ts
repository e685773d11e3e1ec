import { setImmediate as nextTurn } from 'node:timers/promises';
import { unlessAborted } from '@coppice/runtime';
import type { NatsConnection } from 'nats';

/** One connection, from its handshake to its loss. */
export class Connection {
  #turnEnd: Promise<void> | undefined;
  #flushing: Promise<void> | undefined;

  constructor(
    readonly nats: NatsConnection,
    readonly lost: AbortSignal,
  ) {}

  /**
   * Calls `write` when this turn of the event loop ends, in the order of asking. All of a turn then takes one
   * system call, and wakes the server once.
   */
  send<Result>(write: (nats: NatsConnection) => Result | Promise<Result>): Promise<Result> {
    this.#turnEnd ??= nextTurn().then(() => (this.#turnEnd = undefined));
    return this.#turnEnd.then(() => write(this.nats));
  }

  /** Resolves once the server has all that was sent on the connection, or the connection is lost. */
  async flush(): Promise<void> {
    await this.send(() => undefined);
    // By now every write of the turn has been made, so one ping serves all who wait.
    if (!this.#flushing) {
      this.#flushing = unlessAborted(this.nats.flush(), this.lost).catch(() => {});
      queueMicrotask(() => (this.#flushing = undefined));
    }
    await this.#flushing;
  }
}
