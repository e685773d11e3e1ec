import { setTimeout as sleep } from 'node:timers/promises';
import { sessionHoldups } from '@coppice/bus';
import { CoppiceError, describeError, hasProblem, ProblemCode, type RunOwed } from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import type { Worker } from './worker';

/** Leaves a frozen store for another, yet lets a busy one take the largest step. */
export const STORE_CALL_TIMEOUT_MS = 10_000;
const FULL_DISK_PAUSE_MS = 1000;

const DISK_FULL = {
  code: ProblemCode.STORAGE_FULL,
  message: "The database's disk is full. The run can go on once you free some space.",
  retryable: true,
};

/** Repeats a call to the store through outages and a full disk: what it carries exists nowhere else. */
export async function persist<Result>(
  { bus, log, runsAwaitingSpace }: Worker,
  { sessionId, runId }: RunOwed,
  call: () => Promise<Result>,
  signal: AbortSignal,
): Promise<Result> {
  try {
    for (; ; await sleep(FULL_DISK_PAUSE_MS, undefined, { signal })) {
      try {
        return await retryWhileUnavailable(call, signal);
      } catch (error) {
        if (hasProblem(error, ProblemCode.INTERNAL)) throw refusal(error);
        if (!hasProblem(error, ProblemCode.STORAGE_FULL)) throw error;
      }
      if (!runsAwaitingSpace.has(runId)) log.error({ sessionId, runId }, DISK_FULL.message);
      runsAwaitingSpace.add(runId);
      // No event can be stored, so watchers hear it live; and each time, for those that have just joined.
      bus.publish(sessionHoldups(sessionId), { runId, problem: DISK_FULL });
    }
  } finally {
    runsAwaitingSpace.delete(runId);
  }
}

/** The store's own words are often the database's, which say nothing of where they come from. */
function refusal(cause: unknown): CoppiceError {
  const message = `The session store refused this run's work: ${describeError(cause)}`;
  return new CoppiceError(ProblemCode.INTERNAL, message, { cause });
}

export function checkSpace({ runsAwaitingSpace: { size } }: Worker): void {
  if (size === 0) return;
  const waiting = size === 1 ? '1 run waits' : `${size} runs wait`;
  throw new CoppiceError(ProblemCode.STORAGE_FULL, `The database's disk is full: ${waiting} for space.`);
}
