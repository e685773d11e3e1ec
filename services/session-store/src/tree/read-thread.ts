import { type ReadThreadRequest, type ReadThreadResponse, required } from '@coppice/protocol';
import { readPath, readPathEnd } from '../entries/path';
import { checkVisible } from '../entries/visible';
import { pageLimit } from '../paging';
import { readSession } from '../sessions/read';
import type { Store } from '../store';

export async function readThread(store: Store, request: ReadThreadRequest): Promise<ReadThreadResponse> {
  const { sessionId, entryId, afterId } = request;
  const session = required((await readSession(store, sessionId)).stored.session, 'the session');
  if (entryId !== 0) await checkVisible(store.sql, sessionId, entryId);
  const page = { sessionId, leafId: entryId || session.leafId, limit: pageLimit(request.limit, 100) };
  const entries = await (afterId === undefined
    ? readPathEnd(store.sql, page)
    : readPath(store.sql, { ...page, afterId }));
  return { entries, earlierId: entries[0]?.parentId ?? 0, session };
}
