import type { Problem } from '@coppice/protocol';

/** A provider that asks for a longer wait is out of service for this run. */
const MAX_RETRY_AFTER_MS = 15 * 60_000;

export interface RetryPolicy {
  readonly maxRetries: number;
  readonly baseDelayMs: number;
  readonly maxDelayMs: number;
}

export interface Failure {
  readonly problem: Problem;
  readonly retryAfterMs?: number;
}

/** The wait before retry number `attempt`, or the problem that the run fails with instead. */
export function planRetry(
  policy: RetryPolicy,
  attempt: number,
  { problem, retryAfterMs = 0 }: Failure,
): { delayMs: number } | { giveUp: Problem } {
  const giveUp = (why: string): { giveUp: Problem } => ({
    giveUp: { ...problem, message: `${problem.message} ${why}`.trim() },
  });
  if (!problem.retryable) return giveUp('');
  if (attempt > policy.maxRetries) return giveUp(attempt > 1 ? `Gave up after ${attempt} tries.` : '');
  if (retryAfterMs > MAX_RETRY_AFTER_MS)
    return giveUp(`The provider asks for a wait of ${Math.ceil(retryAfterMs / 60_000)} minutes.`);

  const backoffMs = Math.min(policy.baseDelayMs * 2 ** (attempt - 1), policy.maxDelayMs);
  return { delayMs: Math.ceil(Math.max(backoffMs, retryAfterMs)) };
}
