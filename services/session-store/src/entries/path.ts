import type { Entry } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';
import { PAGE_BYTES } from '../paging';
import { type EntryRow, toEntry } from './read';

export interface PathPage {
  readonly sessionId: string;
  readonly leafId: number;
  /** Only entries with a higher id. */
  readonly afterId: number;
  readonly limit: number;
}

/** The first entries past `afterId` on the path to a leaf, oldest first. */
export async function readPath(sql: Sql, { sessionId, leafId, afterId, limit }: PathPage): Promise<Entry[]> {
  if (leafId <= afterId) return [];
  const spans = sql`select * from path_spans(${sessionId}, ${leafId}, ${afterId})`;
  return (await readSpans(sql, spans, { limit, newestFirst: false })).map(toEntry);
}

/** The last entries of the path to a leaf, oldest first. */
export async function readPathEnd(
  sql: Sql,
  { sessionId, leafId, limit }: Omit<PathPage, 'afterId'>,
): Promise<Entry[]> {
  const spans = sql`select * from path_spans(${sessionId}, ${leafId}, 0) limit ${limit}`;
  return (await readSpans(sql, spans, { limit, newestFirst: true })).map(toEntry).reverse();
}

export async function isOnPath(sql: Sql, sessionId: string, leafId: number, id: number): Promise<boolean> {
  const rows = await sql`select from path_spans(${sessionId}, ${leafId}, ${id - 1}) where first_id = ${id}`;
  return rows.length > 0;
}

export interface SpanPage {
  readonly limit: number;
  readonly newestFirst: boolean;
  /** An entry that fails this condition comes with an empty body. */
  readonly needsBody?: Statement;
}

/** One page from either end of some spans. Ids have no gaps, so it knows which to read before it reads any. */
export function readSpans(
  sql: Sql,
  spans: Statement,
  { limit, newestFirst, needsBody = sql`true` }: SpanPage,
): Promise<EntryRow[]> {
  const direction = newestFirst ? sql`desc` : sql`asc`;
  const wanted = newestFirst
    ? sql`greatest(first_id, last_id - room + 1) and last_id`
    : sql`first_id and least(last_id, first_id + room - 1)`;
  return sql<EntryRow[]>`
    with spans as (
      select *, (${limit} - sum(size) over (order by first_id ${direction}) + size)::bigint as room
      from (select *, last_id - first_id + 1 as size from (${spans}) as given) as sized
    ), found as (
      select entry.* from spans, lateral (
        select id, parent_id, created_at, run_id, case when ${needsBody} then body else '' end as body
        from entries where owner_id = spans.owner_id and id between ${wanted}
        order by id limit ${limit}
      ) as entry
      where room > 0
    )
    select id, parent_id, created_at, run_id, body
    from (
      select *, sum(octet_length(body)) over (order by id ${direction}) - octet_length(body) as bytes_before from found
    ) as page
    where bytes_before < ${PAGE_BYTES}
    order by id ${direction}`;
}
