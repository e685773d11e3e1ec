/** How long a running command gets to finish when its worker shuts down. */
const TOOL_GRACE_MS = 5000;

/** The three reasons for which an execution ends early, and what each of them cuts short. */
export class Interruptions {
  private readonly model = new AbortController();
  private readonly tools = new AbortController();
  private readonly store = new AbortController();
  isStopped = false;

  get modelSignal(): AbortSignal {
    return this.model.signal;
  }

  get toolSignal(): AbortSignal {
    return this.tools.signal;
  }

  get storeSignal(): AbortSignal {
    return this.store.signal;
  }

  /** Whether nothing more should begin. */
  get isInterrupted(): boolean {
    return this.model.signal.aborted;
  }

  /** A client stopped the run. What there is so far is still committed. */
  stop(): void {
    this.isStopped = true;
    this.model.abort();
    this.tools.abort();
  }

  /** The worker is shutting down. A reply can be asked for again; a command can't, so it may finish. */
  drain(): void {
    this.model.abort();
    setTimeout(() => this.tools.abort(), TOOL_GRACE_MS).unref();
  }

  /** The run is no longer ours, or the worker is out of time. Nothing more is committed. */
  abandon(): void {
    this.stop();
    this.store.abort();
  }
}
