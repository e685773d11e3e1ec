import type { SearchEntriesRequest, SearchEntriesResponse } from '@coppice/protocol';
import { decodeCursor, encodeCursor, pageLimit } from '../paging';
import { readSession } from '../sessions/read';
import type { Store } from '../store';
import { compactedScope } from './compacted';
import { NO_BOUND, readHits } from './hits';
import { parseQuery } from './query';

export async function searchEntries(
  store: Store,
  request: SearchEntriesRequest,
): Promise<SearchEntriesResponse> {
  const { sql, followers } = store;
  const { sessionId, cursor } = request;
  const { stored } = await readSession(store, sessionId);
  const limit = pageLimit(request.limit, 20);
  const beforeId = cursor ? Number(decodeCursor(cursor, /^\d{1,15}$/)[0]) : request.beforeId || NO_BOUND;
  const query = parseQuery(request.query);
  const scope = request.onlyCompacted ? await compactedScope(sql, stored) : undefined;
  if (!query || scope?.endId === 0) return { hits: [], nextCursor: '', indexing: false };

  const isCurrent = await followers.search.catchUp(
    sql`id in (select owner_id from entry_ranges where session_id = ${sessionId})`,
  );
  const hits = await readHits(sql, sessionId, query, beforeId, limit + 1, scope);
  const last = hits.length > limit ? hits[limit - 1] : undefined;
  return {
    hits: hits.slice(0, limit),
    nextCursor: last ? encodeCursor(last.entryId) : '',
    indexing: !isCurrent,
  };
}
