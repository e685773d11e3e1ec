import {
  type Input,
  type ListQueueRequest,
  type ListQueueResponse,
  type PeekQueueRequest,
  type PeekQueueResponse,
  Queue,
} from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import { decodeCursor, encodeCursor, PAGE_BYTES, pageLimit } from '../paging';
import type { Store } from '../store';
import { type InputRow, readInput, readWaiting, toInput, type Waiting } from './rows';

export function listQueue(
  store: Store,
  { sessionId, limit, cursor }: ListQueueRequest,
): Promise<ListQueueResponse> {
  const [afterRank = 0, afterPosition = 0] = cursor
    ? decodeCursor(cursor, /^[01] \d{1,15}$/).map(Number)
    : [];
  return changeSession(store, sessionId, async ({ session }) => {
    const rows = await store.sql<(InputRow & { rank: number; position: number; remaining: number })[]>`
      select rank, position, remaining, record, message
      from (
        select *, count(*) over () as remaining,
               sum(octet_length(message)) over (order by rank, position) - octet_length(message) as bytes_before
        from inputs, lateral (select (queue = 'follow-up')::int as rank) as ranked
        where session_id = ${sessionId} and state = 'waiting' and (rank, position) > (${afterRank}, ${afterPosition})
      ) as page
      where bytes_before < ${PAGE_BYTES}
      order by rank, position limit ${pageLimit(limit, 200)}`;
    const last = rows.at(-1);
    return {
      inputs: rows.map(toInput),
      nextCursor: last && last.remaining > rows.length ? encodeCursor(last.rank, last.position) : '',
      held: session.queuesHeld,
      modes: session.queueModes,
    };
  });
}

export function peekQueue(store: Store, { sessionId }: PeekQueueRequest): Promise<PeekQueueResponse> {
  const oldest = async ([first]: Waiting[]): Promise<Input | undefined> =>
    first && readInput(store.sql, sessionId, first.input.id);
  return changeSession(store, sessionId, async (change) => {
    const waiting = await readWaiting(change);
    const steering = waiting.filter(({ queue }) => queue === Queue.STEERING);
    const followUps = waiting.filter(({ queue }) => queue === Queue.FOLLOW_UP);
    return {
      nextSteering: await oldest(steering),
      nextFollowUp: await oldest(followUps),
      steeringCount: steering.length,
      followUpCount: followUps.length,
      held: change.session.queuesHeld,
    };
  });
}
