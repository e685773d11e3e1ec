import { type Problem, ProblemCode, required, type RetryWait } from '@coppice/protocol';
import { clockTime } from '@coppice/thread';

const MINUTE_MS = 60_000;
const YEAR_MS = 365 * 24 * 60 * MINUTE_MS;
/** A provider that asks for a longer wait is out of service for this run. */
const MAX_RETRY_AFTER_MS = 15 * MINUTE_MS;

const MAX_OUTAGE_HOURS = 12;
const MAX_OUTAGE_BACKOFF_MS = 5 * MINUTE_MS;
/** A provider that is down costs nothing, but each reply that breaks off is paid for. */
const MAX_BROKEN_REPLIES = 10;
/** The store looks for runs that are due once a second. */
const MIN_OUTAGE_BACKOFF_MS = 1000;
const OUTAGES: readonly ProblemCode[] = [
  ProblemCode.MODEL_UNAVAILABLE,
  ProblemCode.MODEL_RATE_LIMITED,
  ProblemCode.MODEL_STALLED,
];

export interface RetryPolicy {
  readonly maxRetries: number;
  readonly baseDelayMs: number;
  readonly maxDelayMs: number;
}

export interface Failure {
  readonly problem: Problem;
  readonly retryAfterMs?: number;
  readonly isUsageLimit?: boolean;
}

export interface Clock {
  readonly now: Date;
  readonly timeZone: string;
}

/** Of the failures of a virtual model's real ones, the first that allows a retry, or else the first that is temporary. */
export function decidingFailure(failures: readonly Failure[]): Failure {
  const temporary = failures.filter(({ problem }) => problem.retryable);
  return temporary.find(allowsRetry) ?? temporary[0] ?? required(failures[0], 'a failure');
}

export type RetryPlan = { delayMs: number; giveUpAt?: Date } | { giveUp: Problem };

/** Of a round's failures that may end by waiting, the one that may end first. */
export function soonestOutage(failures: readonly Failure[]): Failure | undefined {
  return failures
    .filter(
      ({ problem, isUsageLimit }) => isUsageLimit || (problem.retryable && OUTAGES.includes(problem.code)),
    )
    .toSorted((one, other) => (one.retryAfterMs ?? 0) - (other.retryAfterMs ?? 0))[0];
}

/**
 * For an unattended run. Short waits are the usual retries. After those the backoff goes on, with a `giveUpAt`:
 * such a wait is spent in the store. `last` is the one before it, in the same outage.
 */
export function planOutageWait(
  policy: RetryPolicy,
  attempt: number,
  failure: Failure,
  clock: Clock,
  last: Pick<RetryWait, 'giveUpAt'> | undefined,
  brokenReplies = 0,
): RetryPlan {
  const usual = planRetry(policy, attempt, failure, clock);
  if (!last && 'delayMs' in usual && usual.delayMs <= MINUTE_MS) return usual;

  const { problem, retryAfterMs = 0 } = failure;
  if (brokenReplies >= MAX_BROKEN_REPLIES) {
    const message = `${problem.message} Gave up after ${brokenReplies} replies broke off, since each is paid for.`;
    return { giveUp: { ...problem, message } };
  }
  const nowMs = clock.now.getTime();
  const giveUpAt = last?.giveUpAt ?? new Date(nowMs + MAX_OUTAGE_HOURS * 60 * MINUTE_MS);
  const leftMs = giveUpAt.getTime() - nowMs;
  if (retryAfterMs < leftMs) {
    const doubledMs = Math.max(policy.baseDelayMs, 1) * 2 ** (attempt - 1);
    const backoffMs = Math.min(Math.max(doubledMs, MIN_OUTAGE_BACKOFF_MS), MAX_OUTAGE_BACKOFF_MS, leftMs);
    return { delayMs: Math.ceil(Math.max(backoffMs, retryAfterMs)), giveUpAt };
  }
  const limit = `An unattended run waits for at most ${MAX_OUTAGE_HOURS} hours.`;
  const message = [problem.message, limit, adviceOnWaiting(failure, clock)].filter(Boolean).join(' ');
  return { giveUp: { ...problem, message } };
}

/** The wait before retry number `attempt`, or the problem that the run fails with instead. */
export function planRetry(policy: RetryPolicy, attempt: number, failure: Failure, clock: Clock): RetryPlan {
  const { problem, retryAfterMs = 0 } = failure;
  if (allowsRetry(failure) && attempt <= policy.maxRetries) {
    const backoffMs = Math.min(policy.baseDelayMs * 2 ** (attempt - 1), policy.maxDelayMs);
    return { delayMs: Math.ceil(Math.max(backoffMs, retryAfterMs)) };
  }
  const tries = allowsRetry(failure) && attempt > 1 ? `Gave up after ${attempt} tries.` : '';
  const message = [problem.message, tries, adviceOnWaiting(failure, clock)].filter(Boolean).join(' ');
  return { giveUp: { ...problem, message } };
}

function allowsRetry({ problem, retryAfterMs = 0 }: Failure): boolean {
  return problem.retryable && retryAfterMs <= MAX_RETRY_AFTER_MS;
}

function adviceOnWaiting({ problem, retryAfterMs = 0 }: Failure, { now, timeZone }: Clock): string {
  if (retryAfterMs <= MINUTE_MS)
    return problem.code === ProblemCode.MODEL_RATE_LIMITED ? 'Wait a minute, then continue.' : '';
  // A header can name a time past the last that a Date holds.
  if (retryAfterMs > YEAR_MS) return 'The provider asks for a wait of over a year. Choose another model.';

  // Rounded up, so that a request at the minute shown isn't too early.
  const end = new Date(Math.ceil((now.getTime() + retryAfterMs) / MINUTE_MS) * MINUTE_MS);
  const [date, time] = clockTime(end, timeZone).split(' ');
  const day = clockTime(now, timeZone).startsWith(`${date} `) ? 'today' : `on ${date}`;
  return `The provider asks you to wait until ${time} ${day} (${timeZone}). Continue then, or choose another model.`;
}
