import { CoppiceError, EntryPlace, ProblemCode } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import type { PlacedEntry } from './place';
import { type EntryRow, toEntry } from './read';

/** An entry that a caller names. A fork of one path holds ids that it must not see. */
export async function readVisible(sql: Sql, sessionId: string, entryId: number): Promise<PlacedEntry> {
  const [row] = await sql<(EntryRow & { place: Uint8Array })[]>`
    select id, parent_id, created_at, run_id, body, place from entries
    where owner_id = entry_owner(${sessionId}, ${entryId}) and id = ${entryId} and sees_entry(${sessionId}, ${entryId})`;
  if (!row) throw noSuchEntry(entryId);
  return { ...toEntry(row), place: EntryPlace.decode(row.place) };
}

export async function checkVisible(sql: Sql, sessionId: string, entryId: number): Promise<void> {
  const rows = await sql`select where sees_entry(${sessionId}, ${entryId})`;
  if (rows.length === 0) throw noSuchEntry(entryId);
}

function noSuchEntry(entryId: number): CoppiceError {
  return new CoppiceError(
    ProblemCode.NOT_FOUND,
    `The session has no entry ${entryId}. \`coppice session tree\` shows those there are.`,
  );
}
