// Gives a session another directory, on its own host or on another.
import {
  type Arrival,
  CoppiceError,
  type MoveSessionRequest,
  Note,
  ProblemCode,
  required,
  type Session,
} from '@coppice/protocol';
import { hostName, personalHost, workLeftBehind } from '@coppice/thread';
import { changeSession } from '../../change/change-session';
import type { SessionChange } from '../../change/session-change';
import type { Store } from '../../change/store';
import { endJobsForMove } from '../../turn/background-jobs';
import { readWaiting, releaseQueues } from '../../turn/inputs';
import { beginRunFromInputs } from '../../turn/runs';
import { checkIdle, forgetInstructions } from '../../turn/settings';
import { findUnfinishedEntry, resumeUnfinishedTurn } from '../../turn/stop';

/** A note names this many files. */
const MAX_NOTED_FILES = 50;

export function moveSession(store: Store, request: MoveSessionRequest): Promise<Session> {
  return changeSession(store, request.sessionId, async (change) => {
    if (request.arrival) await moveToHost(change, request, request.arrival);
    else if (request.cwd !== change.session.cwd) moveOnHost(change, request.cwd);
    return change.session;
  });
}

function moveOnHost(change: SessionChange, cwd: string): void {
  checkIdle(change.session, 'move it');
  const text = workLeftBehind(change.session);
  if (text) change.append({ $case: 'note', note: Note.create({ source: 'worktree', text }) });
  changeDirectory(change, cwd, change.session.host);
}

async function moveToHost(
  change: SessionChange,
  { host, continueTurn }: MoveSessionRequest,
  { placement, approvalMode, entryCount, leftOut }: Arrival,
): Promise<void> {
  const before = change.session;
  const { cwd, project, worktree: arrived } = required(placement, 'the placement');
  const worktree = { ...required(arrived, 'the worktree'), startEntryId: before.worktree?.startEntryId ?? 0 };
  if (before.worktree?.id === worktree.id) return;
  checkIdle(before, 'move it');
  if (before.counts?.entries !== entryCount)
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      "The session went on while its files were on their way, so it wasn't moved. Try again.",
    );
  const unfinished = continueTurn ? await findUnfinishedEntry(change) : undefined;

  endJobsForMove(change);
  changeDirectory(change, cwd, personalHost(host));
  change.updateSession({ project, worktree, approvalMode });
  // An editor's servers were programs of the other machine.
  change.write(change.sql`delete from session_mcp_servers where session_id = ${before.id}`);
  if (leftOut.length > 0) {
    const lines = leftOut.slice(0, MAX_NOTED_FILES).map(({ path, reason }) => `${path}: ${reason}`);
    const text = [`These files stayed on ${hostName(before.host)}:`, ...lines].join('\n');
    change.append({ $case: 'note', note: Note.create({ source: 'move', text }) });
  }
  if (!continueTurn) return;
  releaseQueues(change);
  if (unfinished) await resumeUnfinishedTurn(change, unfinished);
  else if (before.pendingInputs > 0) await beginRunFromInputs(change, await readWaiting(change));
}

function changeDirectory(change: SessionChange, to: string, toHost: string): void {
  const { cwd: from, host: fromHost } = change.session;
  change.append({ $case: 'directoryChange', directoryChange: { from, to, fromHost, toHost } }, change.person);
  // The instructions name the directory, and what was approved was approved there.
  forgetInstructions(change);
  if (change.session.attempt) change.updateSession({ attempt: undefined });
  if (change.session.approvalRules.length > 0) change.updateSession({ approvalRules: [] });
}
