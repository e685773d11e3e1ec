import { setTimeout as sleep } from 'node:timers/promises';
import { Caller, type HeldRun, required, Run, StoredSession } from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';
import { hasEnded } from '@coppice/thread';
import { type OwedRun, wakeService } from '../change/announce';
import { changeSession } from '../change/change-session';
import type { Store } from '../change/store';
import type { Sql } from '../database/sql';
import { withdrawApproval } from './questions';
import { runningTicket } from './tool-calls';

const SWEEP_INTERVAL_MS = 1000;
const HOST_SWEEP_INTERVAL_MS = 3000;
/** A runner may store a call's question just after its host was replaced. */
const LOST_QUESTIONS_INTERVAL_MS = 60_000;
const MAX_RUNS_A_SWEEP = 1000;
/** Healthy runners' leases also expire during an outage. After one, they get this long to renew before any takeover. */
const RENEWAL_GRACE_MS = 4000;
/** Agents may work for hours, and tell their parent of each change themselves. */
const AGENT_CHECK_INTERVAL = '5 seconds';

/** Until `signal` aborts, announces each overdue run again. That repairs lost announcements and lost runners. */
export async function sweepDueRuns(
  signal: AbortSignal,
  store: Omit<Store, 'caller'>,
  log: Logger,
): Promise<void> {
  let failing = false;
  let takeoversFromMs = 0;
  while (!signal.aborted) {
    try {
      const mayTakeOver = !failing && performance.now() >= takeoversFromMs;
      const states = ['queued', 'waiting', ...(mayTakeOver ? ['running'] : [])];
      for (const run of await readDueRuns(store.sql, states)) wakeService(store, run);
      if (failing) takeoversFromMs = performance.now() + RENEWAL_GRACE_MS;
      failing = false;
    } catch (error) {
      if (!failing) log.warn({ err: error }, 'The sweep failed, and will keep trying');
      failing = true;
    }
    await sleep(SWEEP_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
  }
}

function readDueRuns(sql: Sql, states: string[]): Promise<OwedRun[]> {
  return sql<OwedRun[]>`
    with parents as (
      update runs set due_at = now() + ${AGENT_CHECK_INTERVAL}::text::interval
      where (session_id, id) in (
        select session_id, id from runs where state = 'waiting' and owed_to = 'session-store' and due_at <= now()
        for update skip locked
      )
      returning *
    ), others as (
      select * from runs
      where state in ('queued', 'running', 'waiting') and state = any(${states}::text[])
        and owed_to <> 'session-store' and due_at <= now()
      order by owed_to = 'workspace-host', due_at limit ${MAX_RUNS_A_SWEEP}
    )
    select session_id as "sessionId", id as "runId", owed_to as "owedTo", epoch, traceparent
    from (table others union all table parents) as due`;
}

/**
 * Until `signal` aborts, compares what the workspace host holds with what is stored. That repairs a stop, a deletion
 * or a release that didn't reach the host, so no command goes on for a run that has ended.
 */
export async function sweepHost(
  signal: AbortSignal,
  store: Omit<Store, 'caller'>,
  log: Logger,
): Promise<void> {
  const { client } = store.host;
  let checked = { instanceId: '', atMs: 0 };
  while (!signal.aborted) {
    try {
      // In this order: a call that has started was recorded before, so the database can't be behind the host.
      const { runs, instanceId } = await client.getHostStatus({}, { signal });
      if (runs.length > 0) await client.releaseCalls({ runs: await findReleased(store, runs) }, { signal });
      if (
        instanceId !== checked.instanceId ||
        performance.now() - checked.atMs > LOST_QUESTIONS_INTERVAL_MS
      ) {
        await withdrawLostQuestions(store, instanceId);
        checked = { instanceId, atMs: performance.now() };
      }
    } catch (error) {
      log.debug({ err: error }, "The host's work wasn't checked");
    }
    await sleep(HOST_SWEEP_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
  }
}

/** A command that waited for an answer has ended with its host. A runner then gives it a result. */
async function withdrawLostQuestions(store: Omit<Store, 'caller'>, instanceId: string): Promise<void> {
  const rows = await store.sql<{ record: Uint8Array }[]>`
    select record from runs where state = 'waiting' and owed_to is null`;
  for (const { sessionId, runningCallId } of rows.map(({ record }) => Run.decode(record))) {
    if (!runningCallId) continue;
    await changeSession({ ...store, caller: Caller.create() }, sessionId, (change) => {
      const ticket = runningTicket(change.stored);
      if (ticket && !ticket.startsWith(instanceId)) withdrawApproval(change);
    });
  }
}

async function findReleased({ sql, host }: Omit<Store, 'caller'>, held: HeldRun[]): Promise<HeldRun[]> {
  const refs = held.map(({ run }) => required(run, 'the run'));
  const rows = await sql<{ session: Uint8Array | null; run: Uint8Array | null }[]>`
    select sessions.record as session, runs.record as run
    from unnest(${refs.map((ref) => ref.sessionId)}::uuid[], ${refs.map((ref) => ref.runId)}::uuid[])
      with ordinality as held (session_id, run_id, place)
    left join sessions on sessions.id = held.session_id and sessions.deleted_at is null
    left join runs on (runs.session_id, runs.id) = (held.session_id, held.run_id)
    order by place`;
  return held.map(({ run: ref, tickets }, index) => {
    const { sessionId, runId } = required(ref, 'the run');
    const row = rows[index];
    if (!row?.session) {
      host.endSession(sessionId);
      return { run: ref, tickets, hasEnded: true };
    }
    const stored = StoredSession.decode(row.session);
    const isActive = stored.session?.activeRun?.id === runId;
    const run = isActive ? stored.session?.activeRun : row.run && Run.decode(row.run);
    if (run?.stopRequested) host.stopRun(run);
    const wanted = isActive ? runningTicket(stored) : '';
    return {
      run: ref,
      tickets: tickets.filter((ticket) => ticket !== wanted),
      hasEnded: !run || hasEnded(run),
    };
  });
}
