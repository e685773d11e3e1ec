import { isDeepStrictEqual } from 'node:util';
import { type AddNoteRequest, required, type Session } from '@coppice/protocol';
import { checkAttachments } from '../blobs/attachments';
import { changeSession } from '../change/change-session';
import { readEntry } from '../entries/read';
import type { Store } from '../store';
import { checkIdle } from './settings';

export function addNote(store: Store, request: AddNoteRequest): Promise<Session> {
  const kind = { $case: 'note', note: required(request.note, 'note') } as const;
  return changeSession(store, request.sessionId, async (change) => {
    const { session } = change;
    const leaf = await readEntry(store.sql, session.id, session.leafId);
    if (isDeepStrictEqual(leaf?.body?.kind, kind)) return session;
    checkIdle(session, 'add to its context');
    await checkAttachments(store.sql, session, kind.note.attachments);
    change.append(kind);
    return change.session;
  });
}
