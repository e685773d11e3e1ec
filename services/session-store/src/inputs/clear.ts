import { type ClearQueueRequest, type Input, InputState, Queue } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Sql } from '../database/sql';
import type { Store } from '../store';
import { releaseQueues } from './hold';
import { type InputRow, putInput, readWaiting, toInput } from './rows';

const MAX_RETURNED_BYTES = 16 * 1024 * 1024;

export async function clearQueue(
  store: Store,
  { sessionId, queue, requestId }: ClearQueueRequest,
): Promise<Input[]> {
  await changeSession(store, sessionId, (change) => clearWaiting(change, requestId, queue));
  return readCleared(store.sql, sessionId, requestId);
}

/** Clears one queue or both, unless this request has done so before. */
export async function clearWaiting(
  change: SessionChange,
  requestId: string,
  queue: Queue = Queue.UNSPECIFIED,
): Promise<void> {
  const [repeated] = await change.sql`
    select from inputs where session_id = ${change.session.id} and cleared_by = ${requestId} limit 1`;
  if (repeated) return;
  const waiting = (await readWaiting(change)).filter(
    (candidate) => queue === Queue.UNSPECIFIED || candidate.queue === queue,
  );
  clearInputs(
    change,
    waiting.map(({ input }) => input),
    requestId,
  );
}

export function clearInputs(change: SessionChange, inputs: readonly Input[], clearedBy?: string): Input[] {
  const cleared = inputs.map((input) =>
    putInput(change, { ...input, state: InputState.CLEARED }, { clearedBy }),
  );
  if (change.session.pendingInputs === 0) releaseQueues(change);
  return cleared;
}

export async function readCleared(sql: Sql, sessionId: string, requestId: string): Promise<Input[]> {
  const rows = await sql<InputRow[]>`
    select record, case when sum(octet_length(message)) over in_order <= ${MAX_RETURNED_BYTES} then message end as message
    from inputs
    where session_id = ${sessionId} and cleared_by = ${requestId}
    window in_order as (order by queue = 'follow-up', position)
    order by queue = 'follow-up', position`;
  return rows.map(toInput);
}
