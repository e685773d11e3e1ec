import { StoredSession } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';

/** A session as it stands, which may be a tombstone, and how far it has been followed. */
export interface Backlog {
  readonly stored: StoredSession;
  readonly revision: number;
  /** Its own entries past this one are still to do. There may be none, as after a rename. */
  readonly afterId: number;
}

export interface Progress {
  /** The new watermark. Short of the session's last entry, another step follows. */
  readonly reachedId: number;
  /** Committed together with the watermark. */
  readonly statements: Statement[];
}

/** Work that trails each session's commits. */
export interface Duty {
  /** As in the default of `sessions.followers_behind`. */
  readonly name: string;
  /** Does a short stretch. It must be safe to repeat: after a crash, and on two stores at once. */
  step(backlog: Backlog): Promise<Progress>;
}

/** Takes one step, if one is owed, and tells whether that was the last. */
export async function advance(sql: Sql, duty: Duty, sessionId: string): Promise<boolean> {
  const backlog = await readBacklog(sql, duty.name, sessionId);
  if (!backlog) return true;
  const { reachedId, statements } = await duty.step(backlog);
  const isDone = reachedId >= backlog.stored.lastEntryId;
  await sql.batch([
    // A step that a crash loses is lost whole, and taken again.
    sql`set local synchronous_commit = off`,
    ...statements,
    sql`
      insert into watermarks (session_id, follower, entry_id) values (${sessionId}, ${duty.name}, ${reachedId})
      on conflict (session_id, follower) do update set entry_id = excluded.entry_id
      where watermarks.entry_id < excluded.entry_id`,
    sql`
      update sessions set followers_behind = array_remove(followers_behind, ${duty.name})
      where ${isDone} and id = ${sessionId} and revision = ${backlog.revision}`,
  ]);
  return isDone;
}

async function readBacklog(sql: Sql, name: string, sessionId: string): Promise<Backlog | undefined> {
  const [row] = await sql<{ record: Uint8Array; revision: number; entry_id: number | null }[]>`
    select record, revision, (select entry_id from watermarks where session_id = id and follower = ${name})
    from sessions where id = ${sessionId} and ${name} = any(followers_behind)`;
  if (!row) return undefined;
  const stored = StoredSession.decode(row.record);
  return { stored, revision: row.revision, afterId: row.entry_id ?? stored.firstOwnEntryId - 1 };
}
