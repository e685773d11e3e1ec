import {
  type ListForksRequest,
  type ListForksResponse,
  mayUseProfile,
  SessionKind,
  StoredSession,
} from '@coppice/protocol';
import { encodeCursor, idAfter, pageLimit } from '../paging';
import { readSession } from '../sessions/read';
import type { Store } from '../store';

export async function listForks(store: Store, request: ListForksRequest): Promise<ListForksResponse> {
  const { sql, caller } = store;
  const { sessionId } = request;
  await readSession(store, sessionId);
  const limit = pageLimit(request.limit, 200);
  // A fork holds its source's own range or, if that was still empty, the one before it.
  const rows = await sql<{ id: string; record: Uint8Array }[]>`
    select id, record from sessions
    where id > ${idAfter(request.cursor)} and deleted_at is null and id in (
      select session_id from entry_ranges
      where owner_id in (select owner_id from entry_ranges where session_id = ${sessionId} order by first_id desc limit 2)
    )
    order by id limit ${limit + 1}`;
  const forks = rows.slice(0, limit).flatMap(({ record }) => {
    const { session, firstLeafId } = StoredSession.decode(record);
    const isFork = session?.parentId === sessionId && session.kind === SessionKind.CHAT;
    return isFork && mayUseProfile(caller, session.profile) ? { session, entryId: firstLeafId } : [];
  });
  const last = rows.length > limit ? rows[limit - 1] : undefined;
  return { forks, nextCursor: last ? encodeCursor(last.id) : '' };
}
