import type { Sql, Statement } from '../database/sql';

/** A condition on `blobs`: one of the session's inputs refers to it, or an entry that the session sees. */
export function isSeenBy(sql: Sql, sessionId: string): Statement {
  return sql`exists (
    select from held_spans(${sessionId}) as held
      join blob_references as reference on reference.sha256 = blobs.sha256 and reference.session_id = held.owner_id
    where case
      when entry_id is null then held.owner_id = ${sessionId}
      else entry_id between first_id and last_id and sees_entry(${sessionId}, entry_id)
    end
  )`;
}
