import type { Entry } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { PAGE_BYTES } from '../paging';
import { type EntryRow, toEntry } from './read';

export interface PathPage {
  readonly sessionId: string;
  readonly leafId: number;
  /** Only entries with a higher id. */
  readonly afterId: number;
  readonly limit: number;
}

/** Part of the path to a leaf, oldest first. It hops from segment to segment, and reads each as one range. */
export async function readPath(sql: Sql, { sessionId, leafId, afterId, limit }: PathPage): Promise<Entry[]> {
  if (leafId <= afterId) return [];
  const rows = await sql<EntryRow[]>`
    with recursive segments (owner_id, first_id, last_id) as (
      select owner_id, segment_id, id from entries
      where owner_id = entry_owner(${sessionId}, ${leafId}) and id = ${leafId}
      union all
      select parent.owner_id, parent.segment_id, parent.id
      from segments,
        lateral (
          select parent_id, entry_owner(${sessionId}, parent_id) as parent_owner_id from entries
          where owner_id = segments.owner_id and id = segments.first_id limit 1
        ) as head,
        lateral (select * from entries where owner_id = parent_owner_id and id = head.parent_id limit 1) as parent
      where head.parent_id > ${afterId}
    ), path as (
      select entry.* from segments, lateral (
        select id, parent_id, created_at, run_id, body from entries
        where owner_id = segments.owner_id and id between greatest(first_id, ${afterId + 1}) and last_id
        order by id limit ${limit}
      ) as entry
      order by id limit ${limit}
    )
    select id, parent_id, created_at, run_id, body
    from (select *, sum(octet_length(body)) over (order by id) - octet_length(body) as bytes_before from path) as page
    where bytes_before < ${PAGE_BYTES}
    order by id`;
  return rows.map(toEntry);
}
