import { isDeepStrictEqual } from 'node:util';
import { owedRuns, profileSessions, runStops, sessionAgents, sessionEvents } from '@coppice/bus';
import { summaryAheadJob, summaryAheadKey, summaryJob } from '@coppice/jobs';
import { EventBatch, type Run, RunState, type Session, SessionKind } from '@coppice/protocol';
import { withTraceparent } from '@coppice/runtime';
import { commitsWorktree, isForCompactor, isSameProgress, outageWaitOf } from '@coppice/thread';
import { agentProgressOf, liveState } from '../rows/events';
import type { SessionChange } from './session-change';
import type { Store } from './store';

/** Watchers read larger batches from the store. */
const MAX_INLINE_BYTES = 256 * 1024;

/** Publishes a committed change and wakes its worker. Any message may be lost: sweeps, renewals and heartbeats repair that. */
export function announce(store: Store, change: SessionChange): void {
  const { bus } = store;
  const { session, events, basis, stored } = change;
  const before = basis.stored.session;

  if (events.length > 0) {
    const batch = { events, ...liveState(stored), agents: [] };
    const fits = EventBatch.encode(batch).finish().length <= MAX_INLINE_BYTES;
    bus.publish(sessionEvents(session.id), fits ? batch : { ...batch, events: [] });
  }
  if (
    session.kind !== SessionKind.SIDE &&
    (basis.revision === 0 || (before && showsInLists(before, session)))
  ) {
    bus.publish(profileSessions(session.profile), session);
  }
  if (before && !before.deleted && (session.deleted || session.host !== before.host))
    store.hosts.endSession(before.host, session.id);
  if (session.host && session.activeRun) store.hosts.events.emit('use', session.host);
  if (before?.activeRun) signalStop(store, before.activeRun, change);
  if (commitsWorktree(session) && wasCutShort(before, session))
    store.hosts.commitWorktree(session, store.home);
  if (session.activeRun) wakeIfNewlyOwed(store, before?.activeRun, change);
  const ahead = stored.summaryAhead?.order;
  // Its result is kept for the compactor that will need it. If it is lost, that compactor writes the summary itself.
  if (before?.activeRun && ahead && stored.summaryAhead !== basis.stored.summaryAhead)
    store.jobs.share(summaryAheadJob, ahead, summaryAheadKey(ahead)).catch(() => undefined);
  if (session.activeRun?.agents.length && session.approvalMode !== before?.approvalMode)
    store.scheduleAgentSync(session.id);
  if (session.spawn && before && showsInParent(before, session)) store.scheduleAgentSync(session.parentId);
  if (session.spawn && session.activeRun) {
    const progress = agentProgressOf(stored);
    if (!before?.activeRun || !isSameProgress(progress, agentProgressOf(basis.stored)))
      bus.publish(sessionAgents(session.parentId), progress);
  }
}

function wakeIfNewlyOwed(
  store: Store,
  before: Run | undefined,
  { session, run, progress }: SessionChange,
): void {
  const owedTo = serviceOwed(run);
  const isNew = (['id', 'state', 'stopRequested'] as const).some((key) => before?.[key] !== run[key]);
  // The sweep wakes a run that waits out an outage, when its next try is due.
  if (!owedTo || !isNew || run.state === RunState.RUNNING || run.retry) return;
  const { epoch, traceparent } = progress;
  wakeService(store, {
    sessionId: run.sessionId,
    runId: run.id,
    host: session.host,
    owedTo,
    epoch,
    traceparent,
  });
}

/** The runner commits the worktree of a turn that completes. One that doesn't may have no runner left. */
function wasCutShort(before: Session | undefined, { lastTurn }: Session): boolean {
  const isNew = before?.activeRun !== undefined && lastTurn?.runId === before.activeRun.id;
  return isNew && lastTurn.state !== RunState.COMPLETED;
}

function showsInParent(before: Session, after: Session): boolean {
  const [earlier, later] = [before.activeRun, after.activeRun];
  return (
    earlier?.id !== later?.id ||
    earlier?.question?.id !== later?.question?.id ||
    earlier?.holdup?.code !== later?.holdup?.code ||
    // Only a cost limit needs each step's usage at once. Otherwise the sweep brings it, and so does the agent's end.
    (before.usage !== after.usage && Boolean(later?.maxCostUsd)) ||
    nextTryMs(before) !== nextTryMs(after)
  );
}

function nextTryMs({ activeRun }: Session): number | undefined {
  return outageWaitOf(activeRun)?.retryAt?.getTime();
}

function showsInLists(before: Session, after: Session): boolean {
  if (nextTryMs(before) !== nextTryMs(after)) return true;
  if (before.activeRun?.holdup?.code !== after.activeRun?.holdup?.code) return true;
  const shown = ({ changeSize, worktree, attempt, resident }: Session): unknown => [
    changeSize,
    worktree,
    attempt,
    resident?.paused,
  ];
  if (!isDeepStrictEqual(shown(before), shown(after))) return true;
  return (['status', 'title', 'cwd', 'pendingInputs', 'queuesHeld', 'archived', 'deleted'] as const).some(
    (key) => before[key] !== after[key],
  );
}

function signalStop({ bus, hosts }: Store, before: Run, { session, events }: SessionChange): void {
  const isStopped = events.some(({ change }) => change?.$case === 'run' && change.run.stopRequested);
  const isNewStop = isStopped && !before.stopRequested;
  // The run was ended during its wait for a retry. Its runner is still waiting, and must be told.
  const isRetryCancelled = before.retry !== undefined && session.activeRun?.id !== before.id;
  if (isNewStop || isRetryCancelled) bus.publish(runStops, { runId: before.id, sessionId: session.id });
  // Tell the host directly, since the runner may be dead.
  if (isNewStop) hosts.stopRun(session.host, before);
}

export interface OwedRun {
  readonly sessionId: string;
  readonly runId: string;
  readonly host: string;
  readonly owedTo: 'turn-runner' | 'compactor' | 'session-store' | 'workspace-host';
  readonly epoch: number;
  readonly traceparent: string;
}

/** The service that must work on a run next. There is none once it has ended, or while it waits only for a person. */
export function serviceOwed({ state, summary, agents, holdup, retry }: Run): OwedRun['owedTo'] | undefined {
  if (state === RunState.QUEUED && holdup) return 'workspace-host';
  if (state === RunState.QUEUED || state === RunState.RUNNING || retry)
    return isForCompactor({ summary }) ? 'compactor' : 'turn-runner';
  return state === RunState.WAITING && agents.length > 0 ? 'session-store' : undefined;
}

export function wakeService(
  { bus, jobs, hosts, scheduleAgentSync }: Pick<Store, 'bus' | 'jobs' | 'hosts' | 'scheduleAgentSync'>,
  { sessionId, runId, host, owedTo, epoch, traceparent }: OwedRun,
): void {
  withTraceparent(traceparent, () => {
    switch (owedTo) {
      case 'turn-runner':
        return bus.enqueue(owedRuns, { sessionId, runId });
      case 'compactor':
        // The job's id includes the epoch, so that a job that a dead compactor still holds doesn't block this one.
        return jobs.enqueue(summaryJob, { sessionId, runId }, `${sessionId} ${runId} ${epoch}`);
      case 'session-store':
        return scheduleAgentSync(sessionId);
      case 'workspace-host':
        return void hosts
          .isOnline(host)
          .then((isOnline) => isOnline && bus.enqueue(owedRuns, { sessionId, runId }));
    }
  });
}
