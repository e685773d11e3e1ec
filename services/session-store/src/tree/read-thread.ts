import { type ReadThreadRequest, type ReadThreadResponse, required } from '@coppice/protocol';
import { readPathEnd } from '../entries/path';
import { checkVisible } from '../entries/visible';
import { pageLimit } from '../paging';
import { readSession } from '../sessions/read';
import type { Store } from '../store';

export async function readThread(store: Store, request: ReadThreadRequest): Promise<ReadThreadResponse> {
  const { sessionId, entryId } = request;
  const session = required((await readSession(store, sessionId)).stored.session, 'the session');
  if (entryId !== 0) await checkVisible(store.sql, sessionId, entryId);
  const leafId = entryId || session.leafId;
  const entries = await readPathEnd(store.sql, { sessionId, leafId, limit: pageLimit(request.limit, 100) });
  return { entries, earlierId: entries[0]?.parentId ?? 0, session };
}
