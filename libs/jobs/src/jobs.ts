import type { Codec } from '@coppice/protocol';

export interface JobKind<Request, Result> {
  readonly name: string;
  readonly request: Codec<Request>;
  readonly result: Codec<Result>;
  /** How many may run at once, over all workers. */
  readonly concurrency: number;
  /** Whether `share` gives a result to those who ask after the job has ended, too. Unset: always. */
  isWorthKeeping?(result: Result): boolean;
}

export interface JobSchedule {
  /** Names the schedule within its kind. Setting it again replaces it. */
  readonly id: string;
  readonly cron: string;
  readonly timeZone?: string;
}

/** `signal` aborts when the worker closes. */
export type JobHandler<Request, Result> = (request: Request, signal: AbortSignal) => Promise<Result>;

export interface JobWorker {
  /** Aborts the jobs under way, and waits for them to end. */
  close(): Promise<void>;
}

export interface Jobs {
  /**
   * Has a worker do the job, under the caller's trace. Rejects with what the worker threw, or UNAVAILABLE.
   * `signal` ends the wait, and withdraws the job unless it has started.
   */
  run<Request, Result>(
    kind: JobKind<Request, Result>,
    request: Request,
    signal?: AbortSignal,
  ): Promise<Result>;
  /**
   * Like `run`, but all who give the same key, in any process, get the outcome of one job, which `signal` doesn't
   * withdraw. A result is kept for about ten minutes. After a failure, the next to ask has the job done again.
   */
  share<Request, Result>(
    kind: JobKind<Request, Result>,
    request: Request,
    key: string,
    signal?: AbortSignal,
  ): Promise<Result>;
  /**
   * Has a worker do the job when there is one, unless a job with this key still waits or runs. Nobody hears how
   * it went, and it may be lost: for work that its sender asks for again until it is done.
   */
  enqueue<Request, Result>(kind: JobKind<Request, Result>, request: Request, key: string): void;
  work<Request, Result>(
    kind: JobKind<Request, Result>,
    handle: JobHandler<Request, Result>,
  ): Promise<JobWorker>;
  /** Fires once a tick, however many workers there are. It is set again if Redis loses it. */
  schedule<Request, Result>(
    kind: JobKind<Request, Result>,
    schedule: JobSchedule,
    request: Request,
  ): Promise<void>;
  unschedule<Request, Result>(kind: JobKind<Request, Result>, id: string): Promise<void>;
  /** Rejects, with the reason, during an outage. */
  check(): Promise<void>;
  close(): Promise<void>;
}
