import { required, type WalReport } from '@coppice/protocol';
import type { Sql } from './sql';

export async function maintainDatabase(sql: Sql, apply: boolean): Promise<WalReport> {
  const [row] = await sql<{ wal_bytes: number; database_bytes: number }[]>`
    select pg_wal_lsn_diff(pg_current_wal_insert_lsn(), redo_lsn)::bigint as wal_bytes,
           pg_database_size(current_database()) as database_bytes
    from pg_control_checkpoint()`;
  const sizes = required(row, 'the database size');
  const report = { walBytes: sizes.wal_bytes, databaseBytes: sizes.database_bytes, wouldCheckpoint: true };
  if (!apply) return { ...report, checkpointed: false, vacuumed: false };

  // A table at a time, so that live work gets its turns on an embedded database's one connection.
  const tables = await sql<{ name: string }[]>`
    select tablename as name from pg_tables where schemaname = current_schema()`;
  for (const { name } of tables) await sql`vacuum (analyze) ${sql(name)}`;

  // A hosted Postgres may not grant this, and checkpoints by itself.
  const [role] = await sql<{ may: boolean }[]>`select pg_has_role('pg_checkpoint', 'usage') as may`;
  if (role?.may) await sql`checkpoint`;
  return { ...report, checkpointed: role?.may ?? false, vacuumed: true };
}
