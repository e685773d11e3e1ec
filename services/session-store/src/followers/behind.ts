import type { Sql, Statement } from '../database/sql';

// Both queries read an index that holds only the sessions that some follower is behind on.

export interface SweepPlace {
  readonly id: string;
  /** As text, since a Date would drop the microseconds. */
  readonly changed_at: string;
}

export function readOldestBehind(
  sql: Sql,
  name: string,
  after: SweepPlace | undefined,
  limit: number,
): Promise<SweepPlace[]> {
  return sql<SweepPlace[]>`
    select id, updated_at::text as changed_at from sessions
    where ${isBehind(sql, name)}
      ${after ? sql`and (updated_at, id) > (${after.changed_at}::text::timestamptz, ${after.id})` : sql``}
    order by updated_at, id limit ${limit}`;
}

export function readNewestBehind(
  sql: Sql,
  name: string,
  condition: Statement,
  limit: number,
): Promise<{ id: string; entries_owed: number }[]> {
  return sql<{ id: string; entries_owed: number }[]>`
    select id, last_entry_id - coalesce(
      (select entry_id from watermarks where session_id = id and follower = ${name}),
      (select max(first_id) - 1 from entry_ranges where session_id = id),
      0
    ) as entries_owed
    from sessions where ${isBehind(sql, name)} and ${condition}
    order by updated_at desc, id desc limit ${limit}`;
}

function isBehind(sql: Sql, name: string): Statement {
  return sql`followers_behind <> '{}' and ${name} = any(followers_behind)`;
}
