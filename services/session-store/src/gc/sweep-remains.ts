import { SweepReport } from '@coppice/protocol';
import { violatedConstraint } from '../database/errors';
import type { Sql, Statement } from '../database/sql';
import { deleteEntries } from '../entries/write';
import { ROWS_A_STEP, type Sweep } from './sweep';
import type { Remains, Span } from './unseen-spans';

/** The last two are what finds the remains again, if this is cut off. */
const TABLES_OF_A_SESSION = [
  'inputs',
  'runs',
  'entry_aliases',
  'session_instructions',
  'search_titles',
  'watermarks',
  'rollouts',
  'entry_ranges',
  'events',
];

/** Runs statements as one transaction, and gives a result for each that ran. */
type Write = (statements: Statement[]) => Promise<{ count: number }[]>;

export async function sweepRemains(sweep: Sweep, remains: readonly Remains[]): Promise<SweepReport> {
  const { sql, apply } = sweep;
  const report = SweepReport.create();
  for (const { ownerId, unseen } of remains) {
    const write: Write = (statements) => writeWhileDead(sweep, ownerId, statements);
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
 * Does nothing if an import has woken up under this owner since it was found, or a restore has taken it over.
 * Otherwise the new revision fails the import that staged it.
 */
async function writeWhileDead(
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
