import { type BackupSession, Equipment, Input, required, StoredSession } from '@coppice/protocol';
import type { Sql } from '../database/sql';

/** What can change about a session, as one statement saw it. The rest only grows, and is read up to here. */
export interface Moment {
  readonly sessionId: string;
  readonly session: BackupSession;
  readonly lastEntryId: number;
  readonly horizonId: number;
  readonly cursor: number;
  /** By id, without their messages. */
  readonly waiting: ReadonlyMap<string, Input>;
}

interface Row {
  readonly record: Uint8Array;
  readonly instructions: Buffer | null;
  readonly equipment: Buffer | null;
  readonly waiting: Uint8Array[];
  readonly source_id: string | null;
  readonly format: string;
  readonly leaf_id: number;
  readonly title: Buffer;
}

/** Undefined for a session that has been deleted. */
export async function readMoment(sql: Sql, sessionId: string): Promise<Moment | undefined> {
  const [row] = await sql<Row[]>`
    select record, source_id, format, leaf_id, imports.title,
      (select text from session_instructions where session_id = ${sessionId}) as instructions,
      (select equipment from session_instructions where session_id = ${sessionId}) as equipment,
      array(select record from inputs where session_id = ${sessionId} and state = 'waiting') as waiting
    from sessions left join imports on session_id = id
    where id = ${sessionId} and deleted_at is null`;
  if (!row) return undefined;

  const stored = StoredSession.decode(row.record);
  const { source_id: sourceId, format, leaf_id: leafId } = row;
  return {
    sessionId,
    session: {
      stored,
      instructions: row.instructions?.toString() ?? '',
      equipment: row.equipment ? Equipment.decode(row.equipment) : undefined,
      import: sourceId === null ? undefined : { sourceId, format, leafId, title: row.title.toString() },
    },
    lastEntryId: stored.lastEntryId,
    horizonId: stored.horizonId,
    cursor: required(stored.session, 'the session').cursor,
    waiting: new Map(row.waiting.map((record) => Input.decode(record)).map((input) => [input.id, input])),
  };
}
