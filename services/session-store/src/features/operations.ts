import {
  type GetSpendRequest,
  type GetSpendResponse,
  type GetStorageResponse,
  type ListWorkRequest,
  type ListWorkResponse,
  required,
  type Usage,
} from '@coppice/protocol';
import type { Store } from '../change/store';
import { idAfter, nextCursorOf, pageLimit } from '../database/paging';
import { toSession } from '../rows/sessions';

const USUAL_DAYS = 30;
const MAX_DAYS = 366;

export async function listWork(
  { sql, caller: { profiles } }: Store,
  request: ListWorkRequest,
): Promise<ListWorkResponse> {
  const limit = pageLimit(request.limit, 100);
  const rows = await sql<{ id: string; record: Uint8Array }[]>`
    select id, record from sessions join (
      select session_id from runs where state in ('queued', 'running', 'waiting')
      union select id from sessions where plan_waits and not archived
    ) as work on id = session_id
    where session_id > ${idAfter(request.cursor)}
      and deleted_at is null and (${profiles.length === 0} or profile = any(${profiles}::text[]))
    order by session_id limit ${limit + 1}`;
  return {
    sessions: rows.slice(0, limit).map(toSession),
    nextCursor: nextCursorOf(rows, limit, ({ id }) => id),
  };
}

export async function getSpend(
  { sql, caller: { profiles } }: Store,
  request: GetSpendRequest,
): Promise<GetSpendResponse> {
  const days = Math.min(request.days || USUAL_DAYS, MAX_DAYS);
  const sums = sql`
    sum(cost_usd) as "costUsd",
    sum(input_tokens)::bigint as "inputTokens", sum(output_tokens)::bigint as "outputTokens",
    sum(cache_read_tokens)::bigint as "cacheReadTokens", sum(cache_write_tokens)::bigint as "cacheWriteTokens"
    from spend
    where day > (now() at time zone 'utc')::date - ${days}::integer
      and (${profiles.length === 0} or profile = any(${profiles}::text[]))`;
  const byDay = await sql<(Usage & { day: string; model: string })[]>`
    select to_char(day, 'YYYY-MM-DD') as day, model, ${sums} group by 1, 2 order by 1, 2`;
  const byPerson = await sql<(Usage & { person: string })[]>`
    select person, ${sums} group by 1 order by "costUsd" desc, "inputTokens" desc, 1`;
  return {
    spend: byDay.map(({ day, model, ...usage }) => ({ day, model, usage })),
    people: byPerson.map(({ person, ...usage }) => ({ person, usage })),
  };
}

/** From the sizes of files, so it reads no row. */
export async function getStorage({ sql }: Store): Promise<GetStorageResponse> {
  const [sizes] = await sql<GetStorageResponse[]>`
    select pg_database_size(current_database()) as "databaseBytes",
      sum(bytes) filter (where name in ('sessions', 'entries', 'events', 'inputs', 'runs'))::bigint as "historyBytes",
      sum(bytes) filter (where name like 'blob%')::bigint as "blobBytes",
      sum(bytes) filter (where name like '%search%')::bigint as "searchBytes"
    from (
      select relname as name, pg_total_relation_size(oid) as bytes from pg_class
      where relkind = 'r' and relnamespace = (select oid from pg_namespace where nspname = current_schema())
    ) as tables`;
  return required(sizes, 'the sizes');
}
