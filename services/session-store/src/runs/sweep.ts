import { setTimeout as sleep } from 'node:timers/promises';
import { type Bus, owedRuns } from '@coppice/bus';
import { type Logger, withTraceparent } from '@coppice/runtime';
import type { Sql } from '../database/sql';

const SWEEP_INTERVAL_MS = 1000;
const MAX_RUNS_A_SWEEP = 1000;
/** An outage outlasts healthy runners' leases too. They renew within this long, and so keep their commands. */
const RENEWAL_GRACE_MS = 4000;

interface DueRun {
  readonly session_id: string;
  readonly id: string;
  readonly traceparent: string;
}

/** The repair for lost announcements and lost runners: announces each run that has fallen due. */
export async function sweepUntil(
  signal: AbortSignal,
  { sql, bus, log }: { sql: Sql; bus: Bus; log: Logger },
): Promise<void> {
  let failing = false;
  let takeoversFromMs = 0;
  while (!signal.aborted) {
    try {
      const states = failing || performance.now() < takeoversFromMs ? ['queued'] : ['queued', 'running'];
      for (const run of await readDueRuns(sql, states)) announce(bus, run);
      if (failing) takeoversFromMs = performance.now() + RENEWAL_GRACE_MS;
      failing = false;
    } catch (error) {
      if (!failing) log.warn({ err: error }, 'The sweep failed, and will keep trying');
      failing = true;
    }
    await sleep(SWEEP_INTERVAL_MS, undefined, { signal }).catch(() => undefined);
  }
}

function readDueRuns(sql: Sql, states: string[]): Promise<DueRun[]> {
  return sql<DueRun[]>`
    select session_id, id, traceparent from runs
    where state in ('queued', 'running') and state = any(${states}::text[]) and due_at <= now()
    order by due_at limit ${MAX_RUNS_A_SWEEP}`;
}

function announce(bus: Bus, run: DueRun): void {
  withTraceparent(run.traceparent, () => {
    bus.enqueue(owedRuns, { sessionId: run.session_id, runId: run.id });
  });
}
