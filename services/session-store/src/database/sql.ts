import type postgres from 'postgres';

export type Sql = postgres.Sql;
export type Statement = postgres.PendingQuery<postgres.Row[]>;

/** What the store's queries expect of their connection. */
export const POSTGRES_OPTIONS = {
  // Every bigint here is a count, far below 2^53.
  types: { count: { to: 20, from: [20], serialize: String, parse: Number } },
  onnotice: (): void => undefined,
  connect_timeout: 5,
  // The default grows to 20 s, which would outlast a restart of Postgres many times over.
  backoff: (attempt: number): number => Math.min(0.05 * 2 ** attempt, 0.5),
};

/** Gives one field of all the rows, as `unnest` takes it. */
export function columnsOf<Row>(rows: readonly Row[]): <Key extends keyof Row>(key: Key) => Row[Key][] {
  return (key) => rows.map((row) => row[key]);
}
