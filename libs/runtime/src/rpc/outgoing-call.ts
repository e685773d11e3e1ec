import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { CallOptions } from 'nice-grpc';
import type { Deadline } from './connection';

export type OutgoingOptions = CallOptions & Deadline;

/** Joins the caller's signal and the deadline in one signal, which lasts only as long as the call. */
export class OutgoingCall {
  readonly #controller = new AbortController();
  readonly #timer?: NodeJS.Timeout;
  readonly #forwardAbort = (): void => this.abort(this.#callerSignal?.reason);
  readonly signal: AbortSignal = this.#controller.signal;
  readonly #callerSignal: AbortSignal | undefined;

  constructor(peer: string, callerSignal: AbortSignal | undefined, timeoutMs = Infinity) {
    this.#callerSignal = callerSignal;
    callerSignal?.throwIfAborted();
    callerSignal?.addEventListener('abort', this.#forwardAbort);
    if (timeoutMs === Infinity) return;
    this.#timer = setTimeout(() => {
      this.abort(new CoppiceError(ProblemCode.UNAVAILABLE, `${peer} didn't answer within ${timeoutMs} ms.`));
    }, timeoutMs);
  }

  abort(reason?: unknown): void {
    this.#controller.abort(reason);
  }

  end(): void {
    clearTimeout(this.#timer);
    this.#callerSignal?.removeEventListener('abort', this.#forwardAbort);
  }
}
