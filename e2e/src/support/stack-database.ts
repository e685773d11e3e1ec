import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cluster } from '@coppice/testing';
import postgres, { type Sql } from 'postgres';

/** Goes behind the store's back, to set up what no client can. */
export async function withStackDatabase<Result>(
  { home }: Cluster,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const read = (path: string): string => readFileSync(join(home, 'stack', path), 'utf8').trim();
  const { postgres: port } = JSON.parse(read('ports.json')) as { postgres: number };
  const sql = postgres({
    host: '127.0.0.1',
    port,
    database: 'postgres',
    user: 'coppice',
    password: read('postgres/secret'),
  });
  return work(sql).finally(() => sql.end());
}
