import type { Lease, RenewLeasesRequest, RenewLeasesResponse } from '@coppice/protocol';
import type { Sql } from '../database/sql';
import { toSession } from '../sessions/read';

/** One statement for all of a runner's leases. It changes no session, so it needs no turn and no revision. */
export async function renewLeases(
  sql: Sql,
  { leases, leaseTtlMs }: RenewLeasesRequest,
): Promise<RenewLeasesResponse> {
  const rows = await sql<{ sessionId: string; runId: string; epoch: number; record: Uint8Array }[]>`
    update runs set due_at = now() + ${leaseTtlMs}::integer * interval '1 millisecond'
    from unnest(
      ${leases.map((lease) => lease.sessionId)}::uuid[],
      ${leases.map((lease) => lease.runId)}::uuid[],
      ${leases.map((lease) => lease.epoch)}::integer[]
    ) as lease (session_id, id, epoch)
    where (runs.session_id, runs.id, runs.epoch) = (lease.session_id, lease.id, lease.epoch) and state = 'running'
    returning runs.session_id as "sessionId", runs.id as "runId", runs.epoch,
      (select record from sessions where id = runs.session_id) as record`;

  const keyOf = ({ sessionId, runId, epoch }: Lease): string => `${sessionId} ${runId} ${epoch}`;
  const held = new Map(rows.map((row) => [keyOf(row), toSession(row).activeRun]));
  return {
    lost: leases.filter((lease) => !held.has(keyOf(lease))),
    stopping: leases.filter((lease) => held.get(keyOf(lease))?.stopRequested),
  };
}

/** For a store that knows that no runner is alive. The age of a lease that ran out long ago is kept. */
export async function expireLeases(sql: Sql): Promise<void> {
  await sql`update runs set due_at = least(due_at, now()) where state in ('queued', 'running')`;
}
