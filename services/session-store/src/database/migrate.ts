import { CoppiceError, ProblemCode, VERSION } from '@coppice/protocol';
import type { TransactionSql } from 'postgres';
import type { Sql } from './sql';

export interface Migration {
  readonly name: string;
  readonly statements: string;
  /** Follows the statements in their transaction, to fill in what only a decoded record tells. */
  readonly backfill?: (transaction: TransactionSql) => Promise<void>;
}

/** "coppice" in ASCII, less its last letter. */
const MIGRATION_LOCK = 0x636f70706963;

/** Applies what is missing. A migration's number is its place in the list, and each is one transaction. */
export async function migrate(sql: Sql, migrations: readonly Migration[]): Promise<void> {
  let version: number;
  do {
    version = await applyNext(sql, migrations);
  } while (version < migrations.length);
}

async function applyNext(sql: Sql, migrations: readonly Migration[]): Promise<number> {
  return sql.begin(async (transaction) => {
    // Stores that start together take turns, and the lock goes with a killed one's transaction.
    await transaction`select pg_advisory_xact_lock(${MIGRATION_LOCK}::bigint)`;
    await transaction`
      create table if not exists migrations (
        version integer primary key,
        name text not null,
        applied_by text not null,
        applied_at timestamptz not null default now()
      )`;
    const [latest] = await transaction<{ version: number; name: string; applied_by: string }[]>`
      select version, name, applied_by from migrations order by version desc limit 1`;
    if (latest && latest.version > migrations.length) {
      throw new CoppiceError(
        ProblemCode.BAD_CONFIG,
        `The database is at schema ${latest.version} ("${latest.name}"), from Coppice ${latest.applied_by}. ` +
          `This is Coppice ${VERSION}, which knows schemas up to ${migrations.length}. Upgrade Coppice.`,
      );
    }

    const version = latest?.version ?? 0;
    const next = migrations[version];
    if (!next) return version;
    await transaction.unsafe(next.statements).simple();
    await next.backfill?.(transaction);
    await transaction`
      insert into migrations (version, name, applied_by) values (${version + 1}, ${next.name}, ${VERSION})`;
    return version + 1;
  });
}
