import { SweepReport } from '@coppice/protocol';
import { violatedConstraint } from '../database/errors';
import type { Sql, Statement } from '../database/sql';
import { deleteEntries } from './entries';
import { dropDeletedFromBlocks } from './search-blocks';

/** The most rows that one statement reads. An embedded database has one connection, which live work needs too. */
export const ROWS_A_STEP = 2000;
/** `findGarbage` looks in the last two, so they are emptied last, and an interrupted sweep is resumed. */
const TABLES_OF_A_SESSION = [
  'inputs',
  'runs',
  'entry_aliases',
  'session_instructions',
  'measured_changes',
  'search_titles',
  'watermarks',
  'rollouts',
  'entry_ranges',
  'events',
];

export interface Sweep {
  readonly sql: Sql;
  readonly apply: boolean;
  /** What was written since then is left alone. */
  readonly before: Date;
}

export interface Span {
  readonly firstId: number;
  readonly lastId: number;
}

/** A deleted session, or the staging of an import or a restore that never ended. */
export interface Garbage {
  readonly ownerId: string;
  /** Of its entries, those that no session sees. Some may be gone already. */
  readonly unseen: readonly Span[];
}

export async function findGarbage(sql: Sql, before: Date): Promise<Garbage[]> {
  const owners = await sql<{ id: string; last_id: number | null }[]>`
    select id, last_id from sessions, lateral (select max(id) as last_id from entries where owner_id = sessions.id) as own
    where deleted_at < ${before} and (
      last_id is not null
      or exists (select from events where session_id = sessions.id)
      or exists (select from entry_ranges where session_id = sessions.id)
      or exists (select from inputs where session_id = sessions.id)
      or exists (select from search_blocks where owner_id = sessions.id)
    ) and not exists (select from restores where id = restore_id and active_at >= ${before})`;
  const garbage: Garbage[] = [];
  for (const { id, last_id: lastId } of owners)
    garbage.push({ ownerId: id, unseen: gapsBetween(await readSeenSpans(sql, id), lastId ?? 0) });
  return garbage;
}

/**
 * One statement, so one snapshot. An entry that no session sees in it can't become visible later: a fork sees no
 * more than its source, and can't be made once its source is deleted.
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

/** Runs statements as one transaction, and gives a result for each that ran. */
type Write = (statements: Statement[]) => Promise<{ count: number }[]>;

export async function deleteGarbage(sweep: Sweep, garbage: readonly Garbage[]): Promise<SweepReport> {
  const { sql, apply } = sweep;
  const report = SweepReport.create();
  for (const { ownerId, unseen } of garbage) {
    const write: Write = (statements) => writeIfStillDeleted(sweep, ownerId, statements);
    for (const { firstId, lastId } of inSteps(unseen)) {
      const [{ count, bytes } = { count: 0, bytes: 0 }] = await sql<{ count: number; bytes: number }[]>`
        select count(*), coalesce(sum(octet_length(body)), 0) as bytes from entries
        where owner_id = ${ownerId} and id between ${firstId} and ${lastId}`;
      report.wouldDelete += count;
      report.bytes += bytes;
      if (apply && count > 0)
        report.deleted += (await write(deleteEntries(sql, ownerId, firstId, lastId))).at(-1)?.count ?? 0;
    }
    if (apply) await deleteOwnRows(sql, ownerId, write);
  }
  return report;
}

/**
 * Does nothing if an import has written under this owner since it was found, or a restore has taken it over.
 * Otherwise the new revision fails the import that staged it.
 */
async function writeIfStillDeleted(
  { sql, before }: Sweep,
  ownerId: string,
  statements: Statement[],
): ReturnType<Write> {
  const fence = sql`
    update sessions
    set revision = revision + 1, decided_at_revision = case when deleted_at < ${before} then revision else -1 end
    where id = ${ownerId}`;
  try {
    return (await sql.batch([fence, ...statements])).slice(1);
  } catch (error) {
    if (violatedConstraint(error) === 'sessions_change_is_current') return [];
    throw error;
  }
}

export function* inSteps(spans: readonly Span[]): Iterable<Span> {
  for (const span of spans) {
    for (let firstId = span.firstId; firstId <= span.lastId; firstId += ROWS_A_STEP)
      yield { firstId, lastId: Math.min(firstId + ROWS_A_STEP - 1, span.lastId) };
  }
}

export async function deleteOwnRows(sql: Sql, sessionId: string, write: Write): Promise<void> {
  await write([sql`delete from blob_references where session_id = ${sessionId} and entry_id is null`]);
  await dropDeletedFromBlocks(sql, sessionId, write);
  for (const table of TABLES_OF_A_SESSION) {
    for (let count = ROWS_A_STEP; count === ROWS_A_STEP;) {
      const [result] = await write([
        sql`
          delete from ${sql(table)}
          where ctid = any(array(select ctid from ${sql(table)} where session_id = ${sessionId} limit ${ROWS_A_STEP}))`,
      ]);
      count = result?.count ?? 0;
    }
  }
}
