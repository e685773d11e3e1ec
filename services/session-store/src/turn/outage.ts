// An unattended run waits out a provider's outage or usage limit here, as a row that is due at its next try.
import { type RetryWait, type Run, RunState } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import { costLimitProblem, failRun, putRun } from './runs';

/** Returns the run if it fails instead, because the failed tries have used up its budget. */
export async function waitOutOutage(change: SessionChange, retry: RetryWait): Promise<Run | undefined> {
  const overBudget = costLimitProblem(change.run);
  if (overBudget) return failRun(change, overBudget);
  change.updateProgress({ lastOutageWait: retry, lostExecutions: 0 });
  putRun(change, { ...change.run, state: RunState.WAITING, retry, runningCallId: '' }, retry.delayMs);
  return undefined;
}

/** Has a run that waits out an outage try now. */
export function endOutageWait(change: SessionChange): void {
  if (change.session.activeRun?.retry?.giveUpAt)
    putRun(change, { ...change.run, state: RunState.QUEUED, retry: undefined });
}
