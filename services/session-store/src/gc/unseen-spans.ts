import type { Sql } from '../database/sql';

export interface Span {
  readonly firstId: number;
  readonly lastId: number;
}

/** A deleted session, or the staging of an import or a restore that never ended. */
export interface Remains {
  readonly ownerId: string;
  /** Of its entries, those that no session sees. Some may be gone already. */
  readonly unseen: readonly Span[];
}

export async function findRemains(sql: Sql, before: Date): Promise<Remains[]> {
  const owners = await sql<{ id: string; last_id: number | null }[]>`
    select id, last_id from sessions, lateral (select max(id) as last_id from entries where owner_id = sessions.id) as own
    where deleted_at < ${before} and (
      last_id is not null
      or exists (select from events where session_id = sessions.id)
      or exists (select from entry_ranges where session_id = sessions.id)
      or exists (select from inputs where session_id = sessions.id)
    ) and not exists (select from restores where id = restore_id and active_at >= ${before})`;
  const remains: Remains[] = [];
  for (const { id, last_id: lastId } of owners)
    remains.push({ ownerId: id, unseen: gapsBetween(await readSeenSpans(sql, id), lastId ?? 0) });
  return remains;
}

/**
 * One statement, so one moment. What is unseen then stays unseen: a fork sees no more than its source, and
 * commits only while that lives.
 */
function readSeenSpans(sql: Sql, ownerId: string): Promise<Span[]> {
  return sql<Span[]>`
    select distinct seen.first_id as "firstId", seen.last_id as "lastId"
    from entry_ranges as inherited, lateral (
      select * from visible_spans(inherited.session_id, inherited.first_id - 1)
      union all
      select owner_id, id, id from held_spans(inherited.session_id) as held join entries using (owner_id)
      where labelled_id is not null and id between first_id and last_id
    ) as seen
    where inherited.owner_id = ${ownerId} and inherited.session_id <> ${ownerId} and seen.owner_id = ${ownerId}
    order by 1`;
}

function gapsBetween(seen: readonly Span[], lastId: number): Span[] {
  const gaps: Span[] = [];
  let nextId = 1;
  for (const span of [...seen, { firstId: lastId + 1, lastId }]) {
    if (span.firstId > nextId) gaps.push({ firstId: nextId, lastId: span.firstId - 1 });
    nextId = Math.max(nextId, span.lastId + 1);
  }
  return gaps;
}
