import { CoppiceError, type Lease, ProblemCode, RunState } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';

/** Only the epoch counts, not the time: a lease that ran out is good until another execution claims the run. */
export function checkFence({ session, stored }: SessionChange, lease: Lease): void {
  const run = session.activeRun;
  if (run?.id === lease.runId && run.state === RunState.RUNNING && stored.progress?.epoch === lease.epoch)
    return;
  throw new CoppiceError(ProblemCode.LEASE_LOST, `Run ${lease.runId} no longer belongs to this execution.`);
}
