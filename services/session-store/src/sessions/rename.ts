import type { RenameSessionRequest, Session } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Store } from '../store';

export function renameSession(store: Store, { sessionId, title }: RenameSessionRequest): Promise<Session> {
  return changeSession(store, sessionId, (change) => {
    if (title !== change.session.title) change.updateSession({ title });
    return change.session;
  });
}
