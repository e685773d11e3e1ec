import { CoppiceError, ProblemCode } from '@coppice/protocol';
import type { CallOptions } from 'nice-grpc';
import type { Deadline } from './connection';

export interface OutgoingOptions extends CallOptions, Deadline {
  onHeader?: CallOptions['onHeader'];
}

/** Joins the caller's signal and the deadline in one signal, which lasts only as long as the call. */
export class OutgoingCall {
  private readonly controller = new AbortController();
  private readonly timer?: NodeJS.Timeout;
  private readonly forwardAbort = (): void => this.abort(this.callerSignal?.reason);
  readonly signal: AbortSignal = this.controller.signal;

  constructor(
    peer: string,
    private readonly callerSignal: AbortSignal | undefined,
    timeoutMs = Infinity,
  ) {
    callerSignal?.throwIfAborted();
    callerSignal?.addEventListener('abort', this.forwardAbort);
    if (timeoutMs === Infinity) return;
    this.timer = setTimeout(() => {
      this.abort(new CoppiceError(ProblemCode.UNAVAILABLE, `${peer} didn't answer within ${timeoutMs} ms.`));
    }, timeoutMs);
  }

  abort(reason?: unknown): void {
    this.controller.abort(reason);
  }

  end(): void {
    clearTimeout(this.timer);
    this.callerSignal?.removeEventListener('abort', this.forwardAbort);
  }
}
