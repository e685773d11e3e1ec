import { type ReclaimStorageRequest, type ReclaimStorageResponse, required } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { abandonRestores } from '../restore/lease';
import { sweepBlobs } from './sweep-blobs';
import { sweepRemains } from './sweep-remains';
import { findRemains } from './unseen-spans';

/** Works in short transactions, each of which leaves the data whole, so it can be killed at any point. */
export async function reclaimStorage(
  sql: Sql,
  request: ReclaimStorageRequest,
): Promise<ReclaimStorageResponse> {
  const [clock] = await sql<{ before: Date }[]>`
    select now() - ${request.writeGraceMinutes}::float8 * interval '1 minute' as before`;
  const sweep = { sql, apply: request.apply, before: required(clock, "the database's time").before };
  if (sweep.apply) await abandonRestores(sql, sql`active_at < ${sweep.before}`);
  const remains = await findRemains(sql, sweep.before);
  return { entries: await sweepRemains(sweep, remains), blobs: await sweepBlobs(sweep, remains) };
}
