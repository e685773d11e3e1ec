import { EntryBody, type FileTrail } from '@coppice/protocol';
import { extendTrails } from '@coppice/thread';
import type { Sql } from '../database/sql';

const ENTRIES_A_PAGE = 50;

/** What became of each file that a session changed after an entry, on any branch. */
export async function readFileTrails(sql: Sql, sessionId: string, afterId: number): Promise<FileTrail[]> {
  // Each change refers to a blob, so the references serve as the index.
  const holders = await sql<{ id: number }[]>`
    select distinct entry_id as id
    from visible_spans(${sessionId}, ${afterId})
      join blob_references on session_id = owner_id and entry_id between first_id and last_id
    order by id`;
  const trails = new Map<string, FileTrail>();
  for (let start = 0; start < holders.length; start += ENTRIES_A_PAGE) {
    const ids = holders.slice(start, start + ENTRIES_A_PAGE).map(({ id }) => id);
    const rows = await sql<{ body: Uint8Array }[]>`
      select body from unnest(${ids}::bigint[]) as wanted (id), lateral (
        select body from entries
        where owner_id = entry_owner(${sessionId}, wanted.id) and id = wanted.id and kind in ('toolResult', 'leafMove')
        limit 1
      ) as entry
      order by id`;
    for (const { body } of rows) extendTrails(trails, EntryBody.decode(body));
  }
  return [...trails.values()];
}
