import { rm } from 'node:fs/promises';
import { startPostgres } from '@coppice/servers';
import { createTestDatabase, makeTempDir } from '@coppice/testing';
import postgres, { type Sql } from 'postgres';
import type { Mode } from './product';

/** An empty database of the kind that a mode uses, and as durable, to measure against. */
export async function withBareDatabase<Result>(
  mode: Mode,
  work: (sql: Sql) => Promise<Result>,
): Promise<Result> {
  if (mode === 'embedded') {
    const database = await createTestDatabase('pglite');
    return work(database.sql).finally(() => database.close());
  }
  const dir = makeTempDir();
  const server = await startPostgres({ dir });
  const sql = postgres(server.url, { max: 1 });
  try {
    return await work(sql);
  } finally {
    await sql.end();
    await server.stop();
    await rm(dir, { recursive: true, force: true });
  }
}
