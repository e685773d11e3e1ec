import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Cluster } from '@coppice/testing';
import postgres, { type Sql } from 'postgres';

/** A running stack's own database, to seed it faster than its API could. */
export async function withStackDatabase<Result>(
  { home }: Cluster,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  const read = (path: string): string => readFileSync(join(home, 'stack', path), 'utf8').trim();
  const { postgres: port } = JSON.parse(read('ports.json')) as { postgres: number };
  const password = read('postgres/secret');
  const sql = postgres({ host: '127.0.0.1', port, database: 'postgres', user: 'coppice', password, max: 1 });
  return work(sql).finally(() => sql.end());
}
