import { CoppiceError, ProblemCode, RolloutMark } from '@coppice/protocol';
import type { Sql, Statement } from '../database/sql';

/** Far longer than a step. After a crash, the file waits this long for another store. */
const LEASE_TTL_SECONDS = 10;

interface Lease {
  readonly epoch: number;
  readonly record: Uint8Array;
}

/**
 * Lets one writer at a time take a step on a session's file. `write` is given the stored mark, and returns the
 * new one. If it fails, the old mark stays, and the next writer cuts the file back to that.
 */
export async function withLease(
  sql: Sql,
  sessionId: string,
  write: (mark: RolloutMark) => Promise<RolloutMark>,
): Promise<RolloutMark> {
  const [lease] = await unflushed(
    sql,
    sql`
      insert into rollouts (session_id, epoch, leased_until, record)
      values (${sessionId}, 1, now() + make_interval(secs => ${LEASE_TTL_SECONDS}), '')
      on conflict (session_id) do update set epoch = rollouts.epoch + 1, leased_until = excluded.leased_until
      where rollouts.leased_until is null or rollouts.leased_until < now()
      returning epoch, record`,
  );
  if (!lease) throw new CoppiceError(ProblemCode.CONFLICT, 'Another store is writing this rollout.');

  let mark = RolloutMark.decode(lease.record);
  try {
    return (mark = await write(mark));
  } finally {
    const released = await unflushed(
      sql,
      sql`
        update rollouts set leased_until = null, record = ${RolloutMark.encode(mark).finish()}
        where session_id = ${sessionId} and epoch = ${lease.epoch} returning epoch, record`,
    );
    // This writer stalled, and may have written after its successor.
    if (released.length === 0) await oweRollout(sql, sessionId);
  }
}

export async function readMark(sql: Sql, sessionId: string): Promise<RolloutMark> {
  const [row] = await sql<
    { record: Uint8Array }[]
  >`select record from rollouts where session_id = ${sessionId}`;
  return RolloutMark.decode(row?.record ?? new Uint8Array());
}

/** Has the file checked again. The new revision keeps a step that is under way from settling the debt. */
export async function oweRollout(sql: Sql, sessionId: string): Promise<void> {
  await sql`
    update sessions
    set followers_behind = array_remove(followers_behind, 'rollout') || '{rollout}',
        revision = revision + 1, decided_at_revision = revision
    where id = ${sessionId}`;
}

/** For a store that knows itself to be the only one. */
export async function endRolloutLeases(sql: Sql): Promise<void> {
  await sql`update rollouts set leased_until = null where leased_until is not null`;
}

/** Neither a mark nor a file waits for the disk: whichever a power cut sets back, the next step mends. */
async function unflushed(sql: Sql, statement: Statement): Promise<Lease[]> {
  const [, rows] = await sql.batch([sql`set local synchronous_commit = off`, statement]);
  return rows as unknown as Lease[];
}
