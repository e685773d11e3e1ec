// Leases: a worker claims a run, renews its lease, and may write only while its epoch is the latest.
import {
  type ClaimRunRequest,
  ClaimRunResponse,
  CoppiceError,
  type GiveUpRunRequest,
  type Lease,
  ProblemCode,
  type RenewLeasesRequest,
  type RenewLeasesResponse,
  required,
  type Run,
  RunState,
  type Session,
  SessionKind,
} from '@coppice/protocol';
import { isForCompactor, isTurn, isWritingFiles, projectOfSession } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import type { Sql } from '../database/sql';
import { readSession, type SessionRow, toSession } from '../rows/sessions';
import { beginDraft, buildRunView } from './context';
import { abandonRun, failRun, prepareModelCall, putRun, settleStop } from './runs';
import { forgetInstructions, readInstructions } from './settings';
import { keepCallOnHost, runningTicket } from './tool-calls';

/** A run that crashes its runner is abandoned after this many tries. */
export const MAX_LOST_EXECUTIONS = 3;
/** A command that is running on the host is hardly what kills its runners, and its result is worth more tries. */
const MAX_LOST_WHILE_FOLLOWING = 20;
/** After this long the files have probably changed, and nobody expects the run to resume by itself. */
const MAX_OVERDUE_HOURS = 12;
/** Of the busy sessions of a project, which may each be in a worktree. */
export const NEIGHBOURS_A_PAGE = 50;

export function claimRun(store: Store, request: ClaimRunRequest): Promise<ClaimRunResponse> {
  const { sessionId, runId } = request;
  return changeSession(
    store,
    sessionId,
    async (change) => {
      const run = change.session.activeRun;
      if (run?.id !== runId || request.toSummarize !== isForCompactor(run)) return ClaimRunResponse.create();
      const isRepeat = run.state === RunState.RUNNING && run.executionId === request.executionId;
      if (!isRepeat && !(await beginExecution(change, request))) return ClaimRunResponse.create();

      const { instructionsRevision } = change.stored;
      const lacksInstructions =
        instructionsRevision !== 0 && instructionsRevision !== request.knownInstructionsRevision;
      return {
        lease: { sessionId, runId, epoch: change.progress.epoch },
        view: await buildRunView(change, request.knownLeafId),
        instructionsRevision,
        ...(lacksInstructions
          ? await readInstructions(change.sql, change.session.id)
          : { instructions: '', equipment: undefined }),
        roleInstructions: instructionsRevision === 0 ? change.stored.roleInstructions : '',
        neighbour: instructionsRevision === 0 && isTurn(run) ? await findNeighbour(change) : undefined,
      };
    },
    () => readToClaim(store, sessionId),
  );
}

/** A session whose turn is under way in the same files. An agent's parent is, and that is no news. */
async function findNeighbour(change: SessionChange, afterId?: string): Promise<Session | undefined> {
  const { sql, session } = change;
  if (session.spawn || session.kind === SessionKind.SIDE) return undefined;
  // From the active runs, of which there are few. "limit 1" keeps the planner from starting with the project's sessions.
  const rows = await sql<{ record: Uint8Array }[]>`
    select neighbour.record from runs, lateral (
      select record from sessions
      where id = session_id and profile = ${session.profile} and cwd = ${projectOfSession(session)}
        and host = ${session.host} and kind in ('chat', 'scheduled')
      limit 1
    ) as neighbour
    where state in ('queued', 'running', 'waiting') and session_id <> ${session.id}
      ${afterId ? sql`and session_id > ${afterId}` : sql``}
    order by session_id limit ${NEIGHBOURS_A_PAGE}`;
  const busy = rows.map(toSession);
  const found = busy.find(({ cwd, activeRun }) => cwd === session.cwd && activeRun && isTurn(activeRun));
  return found || busy.length < NEIGHBOURS_A_PAGE ? found : findNeighbour(change, busy.at(-1)?.id);
}

/** Only the database knows whether a lease has run out. */
async function readToClaim(store: Store, sessionId: string): Promise<SessionRow> {
  const cached = store.cache.get(sessionId, store.caller);
  return cached?.stored.session?.activeRun?.state === RunState.QUEUED
    ? cached
    : readSession(store, sessionId);
}

/** Whether the active run is queued, or its lease or its wait for an outage has run out. */
function isClaimable({ run, basis }: SessionChange): boolean {
  const hasDeadline = run.state === RunState.RUNNING || run.retry !== undefined;
  return run.state === RunState.QUEUED || (hasDeadline && basis.overdueMs >= 0);
}

export function abandonForLosses(change: SessionChange, lostExecutions: number): Promise<Run> {
  const worker = isForCompactor(change.run) ? 'compactor' : 'runner';
  return abandonRun(change, `The run lost its ${worker} ${lostExecutions} times without making progress.`);
}

/** Returns whether the caller now holds the run. */
async function beginExecution(
  change: SessionChange,
  { executionId, leaseTtlMs }: ClaimRunRequest,
): Promise<boolean> {
  const { run, progress, basis } = change;
  if (!isClaimable(change)) return false;

  const isTakeover = run.state === RunState.RUNNING;
  const lostExecutions = progress.lostExecutions + (isTakeover ? 1 : 0);
  // A stopped call on the host has a result, which the runner fetches first.
  if (run.stopRequested && !runningTicket(change.stored)) {
    await settleStop(change);
    return false;
  }
  if (lostExecutions >= (runningTicket(change.stored) ? MAX_LOST_WHILE_FOLLOWING : MAX_LOST_EXECUTIONS)) {
    await abandonForLosses(change, lostExecutions);
    return false;
  }
  // A laptop may sleep for a weekend, and its owner expects the work to go on.
  const hasNoDeadline = isWritingFiles(run) || (run.holdup !== undefined && change.session.host !== '');
  if (!hasNoDeadline && basis.overdueMs > MAX_OVERDUE_HOURS * 3_600_000) {
    await abandonRun(
      change,
      `The run had no ${run.holdup ? 'workspace host' : 'runner'} for more than ${MAX_OVERDUE_HOURS} hours.`,
    );
    return false;
  }

  // A claim doesn't count as activity in lists of sessions. Leaving `updated_at` alone also makes the write cheaper.
  change.activeAt = change.session.updatedAt ?? change.now;
  if (change.stored.instructionsOutdated) forgetInstructions(change);
  const runningCallId = keepCallOnHost(change);
  change.updateProgress({ epoch: progress.epoch + 1, step: 0, lostExecutions });
  putRun(
    change,
    { ...run, state: RunState.RUNNING, executionId, retry: undefined, holdup: undefined, runningCallId },
    leaseTtlMs,
  );
  if (await prepareModelCall(change)) return false;
  beginDraft(change);
  return true;
}

/** Only the epoch counts, not the time: a lease that ran out is good until another execution claims the run. */
export function checkFence({ session, stored }: SessionChange, lease: Lease): void {
  const run = session.activeRun;
  if (run?.id === lease.runId && run.state === RunState.RUNNING && stored.progress?.epoch === lease.epoch)
    return;
  throw new CoppiceError(ProblemCode.LEASE_LOST, `Run ${lease.runId} no longer belongs to this execution.`);
}

/** One statement for all of a runner's leases. It changes no session, so it needs neither the mutex nor a revision. */
export async function renewLeases(
  sql: Sql,
  { leases, leaseTtlMs }: RenewLeasesRequest,
): Promise<RenewLeasesResponse> {
  const rows = await sql<{ sessionId: string; runId: string; epoch: number; record: Uint8Array }[]>`
    update runs set due_at = now() + ${leaseTtlMs}::integer * interval '1 millisecond'
    from (
      select session_id, id from runs join unnest(
        ${leases.map((lease) => lease.sessionId)}::uuid[],
        ${leases.map((lease) => lease.runId)}::uuid[],
        ${leases.map((lease) => lease.epoch)}::integer[]
      ) as lease (session_id, id, epoch) using (session_id, id, epoch)
      where state = 'running'
      -- As a group of commits locks them, so that neither holds a row that the other needs.
      order by session_id for no key update of runs
    ) as held
    where (runs.session_id, runs.id) = (held.session_id, held.id)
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

export function giveUpRun(store: Store, request: GiveUpRunRequest): Promise<void> {
  const lease = required(request.lease, 'lease');
  const problem = required(request.problem, 'problem');
  return changeSession(store, lease.sessionId, async (change) => {
    const isUnheld = lease.epoch === 0 && change.session.activeRun?.id === lease.runId && isClaimable(change);
    if (!isUnheld) checkFence(change, lease);
    await (change.run.stopRequested ? settleStop(change) : failRun(change, problem));
  });
}
