import { setTimeout as sleep } from 'node:timers/promises';
import { hasProblem, ProblemCode } from '@coppice/protocol';
import { type Logger, retryWhileUnavailable } from '@coppice/runtime';

/** Leaves a frozen store for another, yet lets a busy one take the largest step. */
export const STORE_CALL_TIMEOUT_MS = 10_000;
const FULL_DISK_PAUSE_MS = 1000;

/** Repeats a call to the store through outages and a full disk: what it carries exists nowhere else. */
export async function persist<Result>(
  call: () => Promise<Result>,
  signal: AbortSignal,
  log: Logger,
): Promise<Result> {
  for (let warned = false; ; warned = true) {
    try {
      return await retryWhileUnavailable(call, signal);
    } catch (error) {
      if (!hasProblem(error, ProblemCode.STORAGE_FULL)) throw error;
      if (!warned) log.error("The database's disk is full. The run waits for space.");
      await sleep(FULL_DISK_PAUSE_MS, undefined, { signal });
    }
  }
}
