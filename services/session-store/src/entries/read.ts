import { type Entry, EntryBody } from '@coppice/protocol';
import type { Sql } from '../database/sql';

export interface EntryRow {
  readonly id: number;
  readonly parent_id: number;
  readonly created_at: Date;
  readonly run_id: string | null;
  readonly body: Uint8Array;
}

export function toEntry(row: EntryRow): Entry {
  return {
    id: row.id,
    parentId: row.parent_id,
    createdAt: row.created_at,
    runId: row.run_id ?? '',
    body: EntryBody.decode(row.body),
  };
}

export async function readEntry(sql: Sql, sessionId: string, entryId: number): Promise<Entry | undefined> {
  const [row] = await sql<EntryRow[]>`
    select id, parent_id, created_at, run_id, body from entries
    where owner_id = entry_owner(${sessionId}, ${entryId}) and id = ${entryId}`;
  return row && toEntry(row);
}
