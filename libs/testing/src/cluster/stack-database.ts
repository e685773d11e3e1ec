import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import postgres, { type Sql } from 'postgres';
import type { Cluster } from './cluster';

/** Goes behind a stack's store, to set up what no client can, or faster than one could. */
export async function withStackDatabase<Result>(
  { home }: Cluster,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const read = (path: string): string => readFileSync(join(home, 'stack', path), 'utf8').trim();
  const { postgres: port } = JSON.parse(read('ports.json')) as { postgres: number };
  const password = read('postgres/secret');
  const sql = postgres({ host: '127.0.0.1', port, database: 'postgres', user: 'coppice', password });
  return work(sql).finally(() => sql.end());
}
