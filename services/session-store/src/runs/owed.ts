import { owedRuns } from '@coppice/bus';
import { summaryJob } from '@coppice/jobs';
import { type Run, RunState } from '@coppice/protocol';
import { withTraceparent } from '@coppice/runtime';
import type { Store } from '../store';

export interface OwedRun {
  readonly sessionId: string;
  readonly runId: string;
  readonly owedTo: 'turn-runner' | 'compactor' | 'session-store';
  readonly epoch: number;
  readonly traceparent: string;
}

/** The service that has a run's next move; none once it has ended, or while it waits only for a person. */
export function serviceOwed({ state, summary, agents }: Run): OwedRun['owedTo'] | undefined {
  if (state === RunState.QUEUED || state === RunState.RUNNING) return summary ? 'compactor' : 'turn-runner';
  return state === RunState.WAITING && agents.length > 0 ? 'session-store' : undefined;
}

export function wake(
  { bus, jobs, tendAgentsOf }: Pick<Store, 'bus' | 'jobs' | 'tendAgentsOf'>,
  { sessionId, runId, owedTo, epoch, traceparent }: OwedRun,
): void {
  withTraceparent(traceparent, () => {
    switch (owedTo) {
      case 'turn-runner':
        return bus.enqueue(owedRuns, { sessionId, runId });
      case 'compactor':
        // By epoch, so that the job which a dead compactor still holds doesn't stand in the way.
        return jobs.enqueue(summaryJob, { sessionId, runId }, `${sessionId} ${runId} ${epoch}`);
      case 'session-store':
        return tendAgentsOf(sessionId);
    }
  });
}
