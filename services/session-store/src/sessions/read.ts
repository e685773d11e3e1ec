import {
  mayUseProfile,
  CoppiceError,
  type Entry,
  ProblemCode,
  required,
  type Session,
  StoredSession,
} from '@coppice/protocol';
import type { Sql } from '../database/sql';
import type { Store } from '../store';

export interface SessionRow {
  readonly stored: StoredSession;
  /** 0 for a session that isn't stored yet. */
  readonly revision: number;
  /** How long ago, by the database's clock, its run fell due. Negative while a lease holds. */
  readonly overdueMs: number;
  /** What the change to this revision appended, where that is at hand. */
  readonly appended?: readonly Entry[];
}

export async function findSessionRow(store: Store, sessionId: string): Promise<SessionRow | undefined> {
  const row = await findRow(store, sessionId);
  if (row?.stored.session?.deleted)
    throw new CoppiceError(ProblemCode.NOT_FOUND, `The session ${sessionId} was deleted.`);
  return row;
}

export async function readSessionOrTombstone(store: Store, sessionId: string): Promise<SessionRow> {
  const row = await findRow(store, sessionId);
  if (!row) throw noSuchSession(sessionId);
  return row;
}

async function findRow({ sql, caller }: Store, sessionId: string): Promise<SessionRow | undefined> {
  const [row] = await sql<
    { profile: string; revision: number; record: Uint8Array; overdue_ms: number | null }[]
  >`
    select profile, revision, record, (
      select extract(epoch from now() - due_at)::float8 * 1000 from runs
      where session_id = sessions.id and state in ('queued', 'running', 'waiting')
    ) as overdue_ms
    from sessions where id = ${sessionId}`;
  if (!row) return undefined;
  if (!mayUseProfile(caller, row.profile)) throw noSuchSession(sessionId);
  return { stored: StoredSession.decode(row.record), revision: row.revision, overdueMs: row.overdue_ms ?? 0 };
}

export async function readSession(store: Store, sessionId: string): Promise<SessionRow> {
  const row = await findSessionRow(store, sessionId);
  if (!row) throw noSuchSession(sessionId);
  return row;
}

/** Only as the basis of a change, which finds out if it is stale. */
export async function guessSession(store: Store, sessionId: string): Promise<SessionRow> {
  return store.recent.guess(sessionId, store.caller) ?? readSession(store, sessionId);
}

export async function readRevision(sql: Sql, sessionId: string): Promise<number> {
  const [row] = await sql<{ revision: number }[]>`select revision from sessions where id = ${sessionId}`;
  return row?.revision ?? 0;
}

export function toSession(row: { record: Uint8Array }): Session {
  return required(StoredSession.decode(row.record).session, 'the session');
}

export function noSuchSession(id: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.NOT_FOUND,
    `There is no session ${id}. \`coppice session list\` shows those there are.`,
  );
}
