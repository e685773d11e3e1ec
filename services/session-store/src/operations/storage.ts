import { type GetStorageResponse, required } from '@coppice/protocol';
import type { Store } from '../store';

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
