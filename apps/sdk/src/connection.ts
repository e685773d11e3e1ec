import type { GatewayClient, GatewayLink } from '@coppice/client';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

/** What a `Coppice` and all its handles share. Once it is closed, every call and wait fails in the same way. */
export class Connection {
  readonly #link: GatewayLink;
  readonly #waits = new Set<AbortController>();
  #closed = false;

  constructor(
    link: GatewayLink,
    readonly profile: string,
  ) {
    this.#link = link;
  }

  get isClosed(): boolean {
    return this.#closed;
  }

  get link(): GatewayLink {
    if (this.#closed) throw closed();
    return this.#link;
  }

  async call<Result>(work: (client: GatewayClient) => Promise<Result>): Promise<Result> {
    return this.link.call(work);
  }

  /** For a change that a repeat would refuse or misreport. The read before it brings a lost gateway back. */
  async callOnce<Result>(work: (client: GatewayClient) => Promise<Result>): Promise<Result> {
    await this.call(({ profiles }) => profiles.listProfiles({ limit: 1 }));
    return work(this.link.client);
  }

  /** A signal that follows the caller's and the closing. On Node 20, `AbortSignal.any` would leak each one. */
  beginWait(callers: AbortSignal | undefined): { signal: AbortSignal; end: () => void } {
    callers?.throwIfAborted();
    const wait = new AbortController();
    const follow = (): void => wait.abort(callers?.reason);
    callers?.addEventListener('abort', follow);
    this.#waits.add(wait);
    const end = (): void => {
      callers?.removeEventListener('abort', follow);
      this.#waits.delete(wait);
    };
    return { signal: wait.signal, end };
  }

  close(): void {
    this.#closed = true;
    for (const wait of this.#waits) wait.abort(closed());
    this.#link.close();
  }
}

function closed(): CoppiceError {
  return new CoppiceError(ProblemCode.UNAVAILABLE, 'This Coppice has been closed.', { retryable: false });
}
