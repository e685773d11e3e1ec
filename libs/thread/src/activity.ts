import { enumName, type Run, type Session, SessionStatus, SummaryReason } from '@coppice/protocol';

/** A session's status in a word or two, for a list. */
export function statusLabel({ status, activeRun }: Session): string {
  return status === SessionStatus.RUNNING && activeRun?.holdup
    ? 'needs host'
    : enumName(SessionStatus, status);
}

/** What a run that needs no answer is doing, for a status line. */
export function activityOf({ holdup, retry, summary, rewind, agents, runningCallId }: Run): string {
  if (holdup) return agents.length > 0 ? 'An agent is waiting for the host' : 'Waiting for the host';
  if (retry) return 'Waiting to retry';
  if (summary) return summary.reason === SummaryReason.BRANCH ? 'Summarizing the branch' : 'Compacting';
  if (rewind) return 'Putting the files back';
  if (agents.length > 0)
    return agents.length === 1 ? 'Waiting for an agent' : `Waiting for ${agents.length} agents`;
  return runningCallId ? 'Running' : 'Working';
}
