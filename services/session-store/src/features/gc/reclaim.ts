import {
  type ReclaimStorageRequest,
  type ReclaimStorageResponse,
  required,
  SweepReport,
} from '@coppice/protocol';
import type { Store } from '../../change/store';
import { violatedConstraint } from '../../database/errors';
import { findGarbage, type Garbage, ROWS_A_STEP, type Sweep, deleteGarbage } from '../../rows/garbage';
import { abandonRestores } from '../restore/lease';
import { sweepSideThreads } from './side-threads';

const LOWEST_ID = '00000000-0000-0000-0000-000000000000';

/** Works in short transactions, each of which leaves the data whole, so it can be killed at any point. */
export async function reclaimStorage(
  store: Store,
  request: ReclaimStorageRequest,
): Promise<ReclaimStorageResponse> {
  const { sql } = store;
  const [clock] = await sql<{ before: Date }[]>`
    select now() - ${request.writeGraceMinutes}::float8 * interval '1 minute' as before`;
  const sweep = { sql, apply: request.apply, before: required(clock, "the database's time").before };
  if (sweep.apply) await abandonRestores(sql, sql`active_at < ${sweep.before}`);
  const garbage = await findGarbage(sql, sweep.before);
  return {
    entries: await deleteGarbage(sweep, garbage),
    blobs: await sweepBlobs(sweep, garbage),
    sideThreads: await sweepSideThreads(store, sweep.apply),
  };
}

/** References from `garbage` don't count, so that a dry run reports what a real one would free. */
async function sweepBlobs(sweep: Sweep, garbage: readonly Garbage[]): Promise<SweepReport> {
  const { sql } = sweep;
  // The id 0 stands for the inputs.
  const spans = garbage.flatMap(({ ownerId, unseen }) =>
    [{ firstId: 0, lastId: 0 }, ...unseen].map((span) => ({ ownerId, ...span })),
  );
  const report = SweepReport.create();
  for (let afterId: string | undefined = LOWEST_ID; afterId;) {
    const page: { id: string; bytes: number; is_used: boolean }[] = await sql`
      with page as (
        select * from blobs where id > ${afterId} and written_at < ${sweep.before} order by id limit ${ROWS_A_STEP}
      ), used as (
        select distinct sha256 from page join blob_references using (sha256)
        where not exists (
          select from unnest(
            ${spans.map(({ ownerId }) => ownerId)}::uuid[],
            ${spans.map(({ firstId }) => firstId)}::bigint[],
            ${spans.map(({ lastId }) => lastId)}::bigint[]
          ) as unseen (owner_id, first_id, last_id)
          where owner_id = session_id and coalesce(entry_id, 0) between first_id and last_id
        )
      )
      select id, size_bytes as bytes, used.sha256 is not null as is_used from page left join used using (sha256)
      order by id`;
    for (const { id, bytes } of page.filter((blob) => !blob.is_used)) {
      report.wouldDelete += 1;
      report.bytes += bytes;
      if (sweep.apply && (await deleteUnlessUsed(sweep, id))) report.deleted += 1;
    }
    afterId = page.at(-1)?.id;
  }
  return report;
}

/** The database decides a race: a new upload moves `written_at`, and a new reference holds the row by its key. */
async function deleteUnlessUsed({ sql, before }: Sweep, id: string): Promise<boolean> {
  try {
    return (await sql`delete from blobs where id = ${id} and written_at < ${before}`).count > 0;
  } catch (error) {
    if (violatedConstraint(error) === 'blob_references_sha256_fkey') return false;
    throw error;
  }
}
