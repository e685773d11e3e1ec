export const HEARTBEAT_INTERVAL_MS = 5000;

export type Wake<Notice> =
  | { readonly kind: 'notice'; readonly notice: Notice }
  /** Notices were dropped here, or lost on the way. */
  | { readonly kind: 'missed' }
  | { readonly kind: 'heartbeat' };

/**
 * What the bus has brought for one watcher. It is bounded: past its capacity it drops everything and says so,
 * and the watcher reads the truth again at its own pace. So a stalled client costs the gateway no more memory.
 */
export class Inbox<Notice> implements AsyncIterable<Wake<Notice>> {
  private notices: { notice: Notice; weight: number }[] = [];
  private weight = 0;
  private hasMissed = false;
  private isHeartbeatDue = false;
  private wake: (() => void) | undefined;

  constructor(
    private readonly capacity: number,
    private readonly signal: AbortSignal,
  ) {}

  push(notice: Notice, weight = 1): void {
    if (this.hasMissed) return;
    if (this.weight + weight > this.capacity) return this.miss();
    this.notices.push({ notice, weight });
    this.weight += weight;
    this.wake?.();
  }

  miss(): void {
    this.notices = [];
    this.weight = 0;
    this.hasMissed = true;
    this.wake?.();
  }

  /** Ends when the signal aborts. */
  async *[Symbol.asyncIterator](): AsyncIterator<Wake<Notice>> {
    const onAbort = (): void => this.wake?.();
    const heartbeats = setInterval(() => {
      this.isHeartbeatDue = true;
      this.wake?.();
    }, HEARTBEAT_INTERVAL_MS);
    this.signal.addEventListener('abort', onAbort);
    try {
      while (!this.signal.aborted) {
        const next = this.take();
        if (next) yield next;
        else await new Promise<void>((resolve) => (this.wake = resolve));
      }
    } finally {
      clearInterval(heartbeats);
      this.signal.removeEventListener('abort', onAbort);
    }
  }

  private take(): Wake<Notice> | undefined {
    if (this.hasMissed) {
      this.hasMissed = false;
      return { kind: 'missed' };
    }
    if (this.isHeartbeatDue) {
      this.isHeartbeatDue = false;
      return { kind: 'heartbeat' };
    }
    const first = this.notices.shift();
    this.weight -= first?.weight ?? 0;
    return first && { kind: 'notice', notice: first.notice };
  }
}
