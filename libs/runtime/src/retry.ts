import { setTimeout as sleep } from 'node:timers/promises';
import { hasProblem, ProblemCode } from '@coppice/protocol';

const FIRST_DELAY_MS = 25;
const MAX_DELAY_MS = 500;

/**
 * Repeats `work`, which must be safe to repeat, while it fails as UNAVAILABLE. It always tries once. When
 * `signal` aborts it rejects with the last failure, which names the cause.
 */
export async function retryWhileUnavailable<Result>(
  work: () => Promise<Result>,
  signal?: AbortSignal,
): Promise<Result> {
  for (let delayMs = FIRST_DELAY_MS; ; delayMs = Math.min(delayMs * 2, MAX_DELAY_MS)) {
    try {
      return await work();
    } catch (error) {
      if (!hasProblem(error, ProblemCode.UNAVAILABLE)) throw error;
      // The jitter keeps callers that failed together from coming back together.
      await sleep(delayMs * (0.5 + Math.random() / 2), undefined, { signal }).catch(() => {
        throw error;
      });
    }
  }
}
