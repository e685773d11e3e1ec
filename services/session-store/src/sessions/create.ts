import {
  checkProfileAccess,
  CoppiceError,
  type CreateSessionRequest,
  EntryCounts,
  type NewSession,
  ProblemCode,
  required,
  Selection,
  type Session,
  SessionKind,
  SessionStatus,
  StoredSession,
} from '@coppice/protocol';
import { changeSelection } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { Store } from '../store';
import { findSessionRow, type SessionRow } from './read';

export function createSession(store: Store, { sessionId, session }: CreateSessionRequest): Promise<Session> {
  return changeSession(
    store,
    sessionId,
    (change) => change.session,
    () => readOrBegin(store, sessionId, required(session, 'session')),
  );
}

/** The session with this id or, if there is none, one that the change made to it will store. */
export async function readOrBegin(store: Store, id: string, wanted: NewSession): Promise<SessionRow> {
  checkProfileAccess(store.caller, wanted.profile);
  const row = await findSessionRow(store, id);
  const { profile } = row?.stored.session ?? wanted;
  // Else whoever took an id first would receive what another profile sends under it.
  if (profile !== wanted.profile)
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      `The id ${id} is taken by a session of the profile "${profile}".`,
    );
  return row ?? { stored: emptySession(id, wanted), revision: 0, overdueMs: 0 };
}

export function emptySession(
  id: string,
  { profile, cwd, title, queueModes, role, roleInstructions, ...wanted }: NewSession,
): StoredSession {
  const settings = required(wanted.settings, 'settings');
  const selection = changeSelection(Selection.create(), settings);
  const now = new Date();
  return StoredSession.create({
    firstOwnEntryId: 1,
    leaf: {},
    seed: selection,
    roleInstructions,
    session: {
      id,
      profile,
      cwd,
      title,
      role,
      kind: SessionKind.CHAT,
      status: SessionStatus.IDLE,
      selection,
      approvalMode: settings.approvalMode,
      queueModes,
      counts: EntryCounts.create(),
      usage: {},
      createdAt: now,
      updatedAt: now,
    },
  });
}
