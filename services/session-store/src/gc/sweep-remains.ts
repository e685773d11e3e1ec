import { SweepReport } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { deleteEntries } from '../entries/write';
import { ROWS_A_STEP, type Sweep } from './sweep';
import type { Remains, Span } from './unseen-spans';

/** The last two are what finds the remains again, if this is cut off. */
const TABLES_OF_A_SESSION = [
  'inputs',
  'runs',
  'entry_aliases',
  'search_titles',
  'watermarks',
  'entry_ranges',
  'events',
];

export async function sweepRemains(sweep: Sweep, remains: readonly Remains[]): Promise<SweepReport> {
  const { sql } = sweep;
  const report = SweepReport.create();
  for (const { ownerId, unseen } of remains) {
    const isTaken = sweep.apply && (await take(sweep, ownerId));
    for (const { firstId, lastId } of inSteps(unseen)) {
      const [{ count, bytes } = { count: 0, bytes: 0 }] = await sql<{ count: number; bytes: number }[]>`
        select count(*), coalesce(sum(octet_length(body)), 0) as bytes from entries
        where owner_id = ${ownerId} and id between ${firstId} and ${lastId}`;
      report.wouldDelete += count;
      report.bytes += bytes;
      if (!isTaken || count === 0) continue;
      await sql.batch(deleteEntries(sql, ownerId, firstId, lastId));
      report.deleted += count;
    }
    if (isTaken) await deleteOwnRows(sql, ownerId);
  }
  return report;
}

/** From here on an import that stages under this owner fails. False if one has woken up since it was found. */
async function take({ sql, before }: Sweep, ownerId: string): Promise<boolean> {
  const { count } = await sql`
    update sessions set revision = revision + 1, decided_at_revision = revision
    where id = ${ownerId} and deleted_at < ${before}`;
  return count > 0;
}

function* inSteps(spans: readonly Span[]): Iterable<Span> {
  for (const span of spans) {
    for (let firstId = span.firstId; firstId <= span.lastId; firstId += ROWS_A_STEP)
      yield { firstId, lastId: Math.min(firstId + ROWS_A_STEP - 1, span.lastId) };
  }
}

async function deleteOwnRows(sql: Sql, sessionId: string): Promise<void> {
  await sql`delete from blob_references where session_id = ${sessionId} and entry_id is null`;
  for (const table of TABLES_OF_A_SESSION) {
    for (let count = ROWS_A_STEP; count === ROWS_A_STEP;) {
      ({ count } = await sql`
        delete from ${sql(table)}
        where ctid = any(array(select ctid from ${sql(table)} where session_id = ${sessionId} limit ${ROWS_A_STEP}))`);
    }
  }
}
