// A session as one row of a table that compares several, such as attempts.
import { type ChangeSize, RunState, type Session, WorktreeAction } from '@coppice/protocol';
import { branchText, lineCountsText } from './change-words';
import { isTurn } from './session-events';
import { modelText } from './session-words';
import { costText, duration } from './words';

/** `suspended` needs a person. `idle` has had no turn. */
export type SessionOutcome =
  | 'running'
  | 'checking'
  | 'suspended'
  | 'completed'
  | 'failed'
  | 'interrupted'
  | 'idle';

export interface SessionSummary extends ChangeSize {
  readonly sessionId: string;
  readonly title: string;
  readonly outcome: SessionOutcome;
  /** Why its latest turn didn't complete. Otherwise empty. */
  readonly problem: string;
  readonly model: string;
  /** Undefined with no check, or until that has ended. */
  readonly checkPassed: boolean | undefined;
  readonly costUsd: number;
  /** Of its latest turn, so far. */
  readonly durationMs: number;
  readonly branch: string;
}

/** The words of a row. Each is empty where there is nothing to say. */
export type SummaryCells = Readonly<
  Record<'outcome' | 'model' | 'check' | 'files' | 'lines' | 'cost' | 'time' | 'branch', string>
>;

/** Whether nothing more will happen in it without a person. */
export function isSettled({ activeRun }: Session): boolean {
  return !activeRun || activeRun.question !== undefined;
}

export function summaryOf(session: Session, now: Date): SessionSummary {
  const { activeRun, lastTurn, changeSize } = session;
  const turn = activeRun && isTurn(activeRun) ? activeRun : lastTurn;
  return {
    sessionId: session.id,
    title: session.title,
    outcome: outcomeOfSession(session),
    problem: turn?.problem?.message ?? '',
    model: session.selection?.model ?? '',
    checkPassed: session.attempt?.checkPassed,
    files: changeSize?.files ?? 0,
    linesAdded: changeSize?.linesAdded ?? 0,
    linesRemoved: changeSize?.linesRemoved ?? 0,
    costUsd: session.usage?.costUsd ?? 0,
    durationMs: turn?.startedAt ? Math.max((turn.endedAt ?? now).getTime() - turn.startedAt.getTime(), 0) : 0,
    branch: session.worktree?.branch ?? '',
  };
}

export function summaryCells(session: Session, now: Date): SummaryCells {
  const summary = summaryOf(session, now);
  const { outcome, checkPassed, files, durationMs } = summary;
  return {
    outcome: outcome === 'suspended' ? 'needs you' : outcome,
    model: modelText(session.selection),
    check: checkPassed === undefined ? '' : checkPassed ? 'passed' : 'failed',
    // The size is measured when a run ends.
    files: files > 0 || !session.activeRun ? String(files) : '',
    lines: lineCountsText(summary),
    cost: costText(session.usage),
    time: durationMs > 0 ? duration(durationMs) : '',
    branch: branchText(session.worktree),
  };
}

function outcomeOfSession({ activeRun, lastTurn, lastRunFailed, counts }: Session): SessionOutcome {
  if (activeRun?.question) return 'suspended';
  if (activeRun?.worktree?.action === WorktreeAction.CHECK) return 'checking';
  if (activeRun) return 'running';
  if (lastTurn?.state === RunState.FAILED) return 'failed';
  if (lastTurn) return lastTurn.state === RunState.COMPLETED ? 'completed' : 'interrupted';
  return lastRunFailed && counts?.userMessages ? 'failed' : 'idle';
}
