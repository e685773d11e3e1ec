import { type Bus, owedRuns, profileSessions, runStops, sessionEvents } from '@coppice/bus';
import { EventBatch, type Run, RunState, type Session } from '@coppice/protocol';
import { withTraceparent } from '@coppice/runtime';
import { liveState } from '../events/read';
import type { SessionChange } from './session-change';

/** Watchers read larger batches from the store. */
const MAX_INLINE_BYTES = 256 * 1024;

/** Tells the others what was committed. Any of this may be lost: sweeps, renewals and heartbeats repair it. */
export function announce(bus: Bus, change: SessionChange): void {
  const { session, events, basis, stored } = change;
  const before = basis.stored.session;

  if (events.length > 0) {
    const batch = { events, ...liveState(stored) };
    const fits = EventBatch.encode(batch).finish().length <= MAX_INLINE_BYTES;
    bus.publish(sessionEvents(session.id), fits ? batch : { ...batch, events: [] });
  }
  if (basis.revision === 0 || (before && showsInLists(before, session))) {
    bus.publish(profileSessions(session.profile), session);
  }
  if (before?.activeRun?.state === RunState.RUNNING && mustStop(before.activeRun, change)) {
    bus.publish(runStops, { runId: before.activeRun.id });
  }
  const run = session.activeRun;
  if (
    run?.state === RunState.QUEUED &&
    (before?.activeRun?.id !== run.id || before.activeRun.state !== run.state)
  ) {
    withTraceparent(change.progress.traceparent, () => {
      bus.enqueue(owedRuns, { sessionId: session.id, runId: run.id });
    });
  }
}

function showsInLists(before: Session, after: Session): boolean {
  return (['status', 'title', 'cwd', 'pendingInputs', 'queuesHeld'] as const).some(
    (key) => before[key] !== after[key],
  );
}

/** A client has stopped the run, or ended it during a retry's wait. */
function mustStop(run: Run, { session }: SessionChange): boolean {
  if (session.activeRun?.id === run.id) return session.activeRun.stopRequested && !run.stopRequested;
  return run.retry !== undefined;
}
