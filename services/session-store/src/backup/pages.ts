import type { Sql, Statement } from '../database/sql';

const PAGE_ROWS = 1000;
const PAGE_BYTES = 1024 * 1024;

/** Pages through a query that has the columns `key` and `bytes`. `after` gives its rows past a key. */
export async function* readPages<Row extends { readonly key: unknown }>(
  sql: Sql,
  start: Row['key'],
  after: (key: Row['key']) => Statement,
): AsyncIterable<Row[]> {
  for (let key = start; ;) {
    const rows = await sql<(Row & { bytes_so_far: number })[]>`
      select * from (
        select *, sum(bytes) over (order by key) as bytes_so_far
        from (${after(key)} order by key limit ${PAGE_ROWS}) as next
      ) as page
      where bytes_so_far - bytes < ${PAGE_BYTES} order by key`;
    const last = rows.at(-1);
    if (!last) return;
    yield rows;
    if (rows.length < PAGE_ROWS && last.bytes_so_far < PAGE_BYTES) return;
    key = last.key;
  }
}
