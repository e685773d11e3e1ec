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
  if (before?.activeRun) signalStop(bus, before.activeRun, change);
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
  return (['status', 'title', 'cwd', 'pendingInputs', 'queuesHeld', 'deleted'] as const).some(
    (key) => before[key] !== after[key],
  );
}

function signalStop(bus: Bus, before: Run, { session, events }: SessionChange): void {
  const isStopped = events.some(({ change }) => change?.$case === 'run' && change.run.stopRequested);
  if (isStopped && !before.stopRequested) {
    bus.publish(runStops, { runId: before.id, stoppedSessionId: session.id });
  } else if (before.retry && session.activeRun?.id !== before.id) {
    // Its retry was cancelled, and its runner is still asleep.
    bus.publish(runStops, { runId: before.id, stoppedSessionId: '' });
  }
}
