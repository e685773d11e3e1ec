import { randomUUID } from 'node:crypto';
import { rmSync } from 'node:fs';
import { openEmbeddedPostgres, type SqlOptions } from '@coppice/embedded-postgres';
import postgres, { type Sql } from 'postgres';
import { sharedPostgresUrl } from './shared-postgres';
import { makeTempDir } from './temp-dir';

export type DatabaseKind = 'postgres' | 'pglite';

export interface TestDatabase {
  readonly sql: Sql;
  /** Only Postgres has one. */
  readonly url?: string;
  /** Another pool on Postgres, which `close` ends too. PGlite has one connection, so there it is `sql` again. */
  connect(): Sql;
  close(): Promise<void>;
}

/** A fresh, empty database. `options` are for postgres.js. */
export function createTestDatabase(kind: DatabaseKind, options: SqlOptions = {}): Promise<TestDatabase> {
  return kind === 'postgres' ? createOnPostgres(options) : createOnPglite(options);
}

const MIGRATED_TEMPLATE = 'migrated';

/**
 * A database on Postgres that has the store's tables, and no data. It is a copy of one that the run's first caller
 * prepares with `migrate`, which takes half the time of migrating each.
 */
export async function createMigratedDatabase(
  options: SqlOptions,
  migrate: (sql: Sql) => Promise<void>,
): Promise<TestDatabase> {
  return createOnPostgres(options, async (admin) => {
    // Callers take turns. The lock goes with the connection.
    await admin`select pg_advisory_lock(1)`;
    if ((await admin`select from pg_database where datname = ${MIGRATED_TEMPLATE}`).length === 0) {
      const draft = await createOnPostgres(options);
      await migrate(draft.sql).finally(() => draft.close());
      await admin`alter database ${admin(draft.name)} rename to ${admin(MIGRATED_TEMPLATE)}`;
    }
    return MIGRATED_TEMPLATE;
  });
}

let idlePglite: Promise<TestDatabase> | undefined;

/**
 * An empty database on PGlite. That takes seconds to start, so a process keeps the last one that was closed, and
 * empties it for the next caller. Every caller has to pass the same `options`.
 */
export async function borrowPglite(options: SqlOptions): Promise<TestDatabase> {
  const opening = idlePglite ?? createOnPglite(options);
  idlePglite = undefined;
  const database = await opening;
  return {
    ...database,
    async close() {
      await database.sql.unsafe('drop schema public cascade; create schema public');
      if (idlePglite) await database.close();
      else idlePglite = opening;
    },
  };
}

async function createOnPglite(options: SqlOptions): Promise<TestDatabase> {
  const dir = makeTempDir();
  const database = await openEmbeddedPostgres({ dir, options });
  return {
    sql: database.sql,
    connect: () => database.sql,
    async close() {
      await database.close();
      rmSync(dir, { recursive: true, force: true });
    },
  };
}

async function createOnPostgres(
  options: SqlOptions,
  findTemplate: (admin: Sql) => Promise<string> = async () => 'template1',
): Promise<TestDatabase & { readonly name: string }> {
  const serverUrl = await sharedPostgresUrl();
  const name = `test_${randomUUID().replaceAll('-', '')}`;
  const admin = postgres(serverUrl, { max: 1 });
  try {
    const template = await findTemplate(admin);
    await admin`create database ${admin(name)} template ${admin(template)}`;
  } finally {
    await admin.end();
  }

  const url = new URL(name, serverUrl).href;
  const pools: Sql[] = [];
  const connect = (): Sql => {
    const pool = postgres(url, options) as Sql;
    pools.push(pool);
    return pool;
  };
  return {
    name,
    sql: connect(),
    url,
    connect,
    // The database goes with the server, at the end of the run: dropping it would wait for a checkpoint.
    async close() {
      await Promise.all(pools.map((pool) => pool.end({ timeout: 1 })));
    },
  };
}
