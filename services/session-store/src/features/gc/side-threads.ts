import { randomUUID } from 'node:crypto';
import { hasProblem, ProblemCode, Queue, required, StoredSession, SweepReport } from '@coppice/protocol';
import type { Store } from '../../change/store';
import { requestStop } from '../../turn/stop';
import { clearQueue } from '../queues';
import { deleteSession } from '../sessions/edit';

/** Deletes the temporary side threads that haven't changed for a day. A client deletes its own, unless it is killed. */
export async function sweepSideThreads(store: Store, apply: boolean): Promise<SweepReport> {
  const rows = await store.sql<{ record: Uint8Array }[]>`
    select record from sessions
    where kind = 'side' and deleted_at is null and updated_at < now() - interval '1 day'`;
  const abandoned = rows
    .map(({ record }) => StoredSession.decode(record))
    .filter(({ temporary }) => temporary);
  const report = SweepReport.create({ wouldDelete: abandoned.length });
  for (const stored of apply ? abandoned : []) if (await discard(store, stored)) report.deleted += 1;
  return report;
}

/** It may wait for an answer, or hold a message. False if it is at work, or was deleted meanwhile. */
async function discard(store: Store, { session }: StoredSession): Promise<boolean> {
  const { id: sessionId, activeRun, pendingInputs } = required(session, 'the session');
  const requestId = randomUUID();
  try {
    if (activeRun)
      await requestStop(store, { sessionId, runId: activeRun.id, returnInputs: false, requestId });
    if (pendingInputs > 0) await clearQueue(store, { sessionId, queue: Queue.UNSPECIFIED, requestId });
    await deleteSession(store, { sessionId });
    return true;
  } catch (error) {
    if (hasProblem(error, ProblemCode.CONFLICT, ProblemCode.NOT_FOUND)) return false;
    throw error;
  }
}
