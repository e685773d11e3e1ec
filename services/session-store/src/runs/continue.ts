import {
  type ContinueSessionRequest,
  type ContinueSessionResponse,
  CoppiceError,
  ProblemCode,
  type Run,
  StopReason,
} from '@coppice/protocol';
import { roleOf } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { readEntry } from '../entries/read';
import { beginRunOn } from '../inputs/deliver';
import { releaseQueues } from '../inputs/hold';
import { readWaiting } from '../inputs/rows';
import type { Store } from '../store';
import { beginRun } from './begin';
import { findRun } from './read';

export function continueSession(
  store: Store,
  { sessionId, runId }: ContinueSessionRequest,
): Promise<ContinueSessionResponse> {
  return changeSession(store, sessionId, async (change) => {
    const run = (await findRun(change, runId)) ?? (await goOn(change, runId));
    return { run, session: change.session };
  });
}

async function goOn(change: SessionChange, runId: string): Promise<Run> {
  releaseQueues(change);
  if (change.session.activeRun) return change.run;

  if (change.session.pendingInputs > 0) await beginRunOn(change, await readWaiting(change), runId);
  else if (await wasCutShort(change)) beginRun(change, { id: runId });
  else
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      'There is nothing to continue: no input waits, and no work was cut short. Send a prompt.',
    );
  return change.run;
}

/** Whether the thread ends in anything but a finished reply. */
async function wasCutShort({ sql, session }: SessionChange): Promise<boolean> {
  let entry = await readEntry(sql, session.id, session.leafId);
  while (entry && roleOf(entry.body) !== 'message' && entry.body?.kind?.$case !== 'runCutShort')
    entry = await readEntry(sql, session.id, entry.parentId);
  const kind = entry?.body?.kind;
  return kind?.$case === 'assistantMessage'
    ? kind.assistantMessage.stopReason !== StopReason.FINISHED
    : kind !== undefined;
}
