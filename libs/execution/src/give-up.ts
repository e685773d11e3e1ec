import { sessionHoldups } from '@coppice/bus';
import { hasProblem, type Lease, type Problem, ProblemCode } from '@coppice/protocol';
import { persist, STORE_CALL_TIMEOUT_MS } from './persist';
import type { Worker } from './worker';

/** Fails a run with its cause. If the store won't record even that, the sweep offers the run again. */
export async function giveUp(
  worker: Worker,
  lease: Lease,
  problem: Problem,
  signal: AbortSignal,
): Promise<void> {
  const options = { signal, timeoutMs: STORE_CALL_TIMEOUT_MS };
  try {
    await persist(worker, lease, () => worker.store.giveUpRun({ lease, problem }, options), signal);
  } catch (error) {
    if (!signal.aborted && !hasProblem(error, ProblemCode.LEASE_LOST, ProblemCode.NOT_FOUND))
      worker.bus.publish(sessionHoldups(lease.sessionId), { runId: lease.runId, problem });
    throw error;
  }
}
