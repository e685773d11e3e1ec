import {
  type AgentProgress,
  enumName,
  type Question,
  required,
  type RetryWait,
  type Run,
  type Session,
  SessionStatus,
  SummaryReason,
  WorktreeAction,
} from '@coppice/protocol';
import { clockTime } from './clock-time';
import { hostName } from './hosts';
import { oneLine } from './one-line';
import { plural } from './words';

const MAX_UNANSWERED_CHARACTERS = 200;

const WORKTREE_ACTIVITIES: Record<WorktreeAction, string> = {
  [WorktreeAction.UNSPECIFIED]: 'Working',
  [WorktreeAction.LAND]: 'Landing',
  [WorktreeAction.UNDO_LANDING]: 'Undoing the landing',
  [WorktreeAction.MERGE_SOURCE]: 'Merging the source into the worktree',
  [WorktreeAction.DISCARD]: 'Removing the worktree',
  [WorktreeAction.CHECK]: 'Running the check',
};

/** A session's status in a word or two, for a list. */
export function statusLabel({ status, activeRun, host, resident }: Session): string {
  if (resident && !activeRun) return resident.paused ? 'paused' : 'asleep';
  if (status === SessionStatus.RUNNING && activeRun?.holdup) return `waiting for ${hostName(host)}`;
  return outageWaitOf(activeRun) ? 'needs provider' : enumName(SessionStatus, status);
}

/** What a run that needs no answer is doing, for a status line. */
export function activityOf(run: Run): string {
  const { host, holdup, retry, summary, rewind, agents, runningCallId } = run;
  if (holdup) return `${agents.length > 0 ? 'An agent is waiting' : 'Waiting'} for ${hostName(host)}`;
  if (outageWaitOf(run)) return 'Waiting for the provider';
  if (retry) return 'Waiting to retry';
  if (summary) return summary.reason === SummaryReason.BRANCH ? 'Summarizing the branch' : 'Compacting';
  if (rewind) return 'Putting the files back';
  if (run.worktree) return WORKTREE_ACTIVITIES[run.worktree.action];
  if (agents.length > 0)
    return agents.length === 1 ? 'Waiting for an agent' : `Waiting for ${agents.length} agents`;
  return runningCallId ? 'Running' : 'Working';
}

/** As in `3 steps · read src/app.ts`. */
export function agentProgressText({ steps, toolName, subject }: AgentProgress): string {
  const doing = toolName ? `${toolName} ${subject}`.trimEnd() : 'thinking';
  return steps === 0 ? 'starting' : `${plural(steps, 'step')} · ${doing}`;
}

/** Whether a person would see no difference. */
export function isSameProgress(one: AgentProgress, other: AgentProgress | undefined): boolean {
  return (['title', 'steps', 'toolName', 'subject'] as const).every((key) => one[key] === other?.[key]);
}

/** Says for which host a run waits, and what to do about it, unless the run as it was `before` waited too. */
export function newHostWaitNotice(run: Run, before: Run | undefined): string | undefined {
  return run.holdup && !before?.holdup ? `${activityOf(run)}. ${run.holdup.message}` : undefined;
}

/** The run's warnings that it lacked `before`. */
export function newWarnings(run: Run, before: Run | undefined): string[] {
  return run.warnings.filter((warning) => !before?.warnings.includes(warning));
}

/** The run's wait for a retry, unless it had the same one `before`. */
export function newRetryWait({ retry }: Run, before: Run | undefined): RetryWait | undefined {
  return retry?.retryAt?.getTime() === before?.retry?.retryAt?.getTime() ? undefined : retry;
}

/** The wait of an unattended run, or of one of its agents, for a provider's outage or usage limit to end. */
export function outageWaitOf(run: Run | undefined): RetryWait | undefined {
  return run?.retry?.giveUpAt ? run.retry : run?.agents.find(({ outage }) => outage)?.outage;
}

/** That wait, if the run as it was `before` didn't have it. */
export function newOutageWait(run: Run, before: Run | undefined): RetryWait | undefined {
  const wait = outageWaitOf(run);
  return wait?.retryAt?.getTime() === outageWaitOf(before)?.retryAt?.getTime() ? undefined : wait;
}

/** Says until when such a wait lasts. The times are the reader's own, unless a zone is given. */
export function outageText({ retryAt, giveUpAt }: RetryWait, now = new Date(), timeZone?: string): string {
  const today = clockTime(now, timeZone).slice(0, -'00:00'.length);
  const at = (time: Date | undefined): string =>
    clockTime(required(time, 'the time'), timeZone).replace(today, '');
  return `Waiting for the provider: next try at ${at(retryAt)}, giving up at ${at(giveUpAt)}`;
}

/** The same, with the provider's error. */
export function outageNotice(wait: RetryWait): string {
  return `${outageText(wait)}. ${wait.cause?.message}`;
}

export const UNANSWERED_TITLE = 'The run was unattended, so nobody was asked:';

/** A line for each question that an unattended run would have asked. */
export function unansweredLines({ unanswered, unansweredLeftOut }: Run): string[] {
  const lineOf = ({ kind }: Question): string =>
    kind?.$case === 'approval'
      ? `Denied ${kind.approval.toolName}: ${kind.approval.subject}`
      : `Left to the model: ${kind?.clarification.question}`;
  return [
    ...unanswered.map((question) => oneLine(lineOf(question), MAX_UNANSWERED_CHARACTERS)),
    ...(unansweredLeftOut > 0 ? [`And ${unansweredLeftOut} more.`] : []),
  ];
}
