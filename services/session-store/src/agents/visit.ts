import {
  type AwaitedTask,
  hasProblem,
  type InputStatus,
  NewSession,
  ProblemCode,
  Queue,
  required,
  type Run,
  type Session,
  SessionKind,
  type StoredSession,
  SubmitInputRequest,
} from '@coppice/protocol';
import { hasEnded } from '@coppice/thread';
import { submitInput } from '../inputs/admit';
import { getInput } from '../inputs/status';
import { costLimitOf } from '../runs/spend';
import { requestStop } from '../runs/stop';
import { emptySession } from '../sessions/create';
import { findSessionRow, readSession, type SessionRow } from '../sessions/read';
import type { Store } from '../store';

/**
 * Begins a task unless it has begun, stops it if its parent must stop, and tells how it stands: undefined if its
 * session was deleted. One that is to stop is begun first too, or another store might begin it afterwards.
 */
export async function visitAgent(
  store: Store,
  parent: Session,
  task: AwaitedTask,
): Promise<InputStatus | undefined> {
  const run = required(parent.activeRun, "the parent's run");
  const { sessionId } = task;
  const request = SubmitInputRequest.create({
    sessionId,
    submissionId: 'task',
    queue: Queue.FOLLOW_UP,
    message: { text: task.prompt },
    maxCostUsd: budgetLeft(run),
  });
  const read = async (): Promise<SessionRow> =>
    (await findSessionRow(store, sessionId)) ??
    newAgent((await readSession(store, parent.id)).stored, sessionId);
  try {
    const status = await submitInput(store, request, { read });
    if (!status.run || hasEnded(status.run) || !(run.stopRequested || costLimitOf(run))) return status;
    await requestStop(store, {
      sessionId,
      runId: status.run.id,
      returnInputs: false,
      requestId: '',
    });
    // It may have answered in the meantime.
    return await getInput(store, request);
  } catch (error) {
    if (hasProblem(error, ProblemCode.NOT_FOUND)) return undefined;
    throw error;
  }
}

function budgetLeft({ maxCostUsd, usage }: Run): number {
  return maxCostUsd && Math.max(maxCostUsd - (usage?.costUsd ?? 0), Number.MIN_VALUE);
}

/** It may do just what its parent may. */
function newAgent({ roleInstructions, ...source }: StoredSession, sessionId: string): SessionRow {
  const parent = required(source.session, 'the parent');
  const { profile, cwd, role, queueModes, approvalMode, approvalRules, selection, spawn } = parent;
  const stored = emptySession(
    sessionId,
    NewSession.create({ profile, cwd, role, roleInstructions, queueModes, settings: { approvalMode } }),
  );
  const session = {
    ...required(stored.session, 'the session'),
    kind: SessionKind.SPAWNED,
    parentId: parent.id,
    spawn: { rootId: spawn?.rootId ?? parent.id, depth: (spawn?.depth ?? 0) + 1 },
    selection,
    approvalRules,
  };
  return { stored: { ...stored, seed: selection, session }, revision: 0, overdueMs: 0 };
}
