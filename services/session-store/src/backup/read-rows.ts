import { type BackupRecord, Entry, Event } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { readPages } from './pages';
import type { Moment } from './read-moment';

interface EventRow {
  readonly key: number;
  readonly entry_id: number;
  readonly record: Uint8Array | null;
}

interface AliasRow {
  readonly key: Buffer;
  readonly entry_id: number;
  readonly anchor_id: number;
  readonly record_count: number;
}

export async function* readEventRecords(
  sql: Sql,
  { sessionId, cursor }: Moment,
): AsyncIterable<BackupRecord['kind']> {
  const pages = readPages<EventRow>(
    sql,
    0,
    (after) => sql`
      select cursor as key, entry_id, record, coalesce(octet_length(record), 0) as bytes from events
      where session_id = ${sessionId} and cursor > ${after} and cursor <= ${cursor}`,
  );
  for await (const rows of pages) yield { $case: 'events', events: { sessionId, events: rows.map(toEvent) } };
}

function toEvent({ key, entry_id: id, record }: EventRow): Event {
  return record
    ? Event.decode(record)
    : { cursor: key, change: { $case: 'entry', entry: Entry.create({ id }) } };
}

export async function* readAliases(
  sql: Sql,
  { sessionId, lastEntryId }: Moment,
): AsyncIterable<BackupRecord['kind']> {
  const pages = readPages<AliasRow>(
    sql,
    Buffer.alloc(0),
    (after) => sql`
      select alias as key, entry_id, anchor_id, record_count, 0 as bytes from entry_aliases
      where session_id = ${sessionId} and alias > ${after} and greatest(entry_id, anchor_id) <= ${lastEntryId}`,
  );
  for await (const rows of pages) {
    const aliases = rows.map((row) => ({
      alias: row.key.toString(),
      entryId: row.entry_id,
      anchorId: row.anchor_id,
      recordCount: row.record_count,
    }));
    yield { $case: 'aliases', aliases: { sessionId, aliases } };
  }
}
