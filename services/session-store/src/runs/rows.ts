import { enumName, Run, RunState } from '@coppice/protocol';
import type { SessionChange } from '../change/session-change';
import { serviceOwed } from './owed';

/** How long a queued run waits for its first announcement to work, before the sweep repeats it. */
const ANNOUNCE_GRACE_MS = 2000;

/** Records a run's move to another state, or to another execution. */
export function putRun(change: SessionChange, run: Run, leaseTtlMs?: number): void {
  const { epoch, traceparent } = change.progress;
  const owedTo = serviceOwed(run) ?? null;
  const dueInMs = owedTo && (leaseTtlMs ?? ANNOUNCE_GRACE_MS);
  change.emit({ $case: 'run', run });
  change.write(change.sql`
    insert into runs (session_id, id, state, epoch, owed_to, due_at, traceparent, record)
    values (
      ${run.sessionId}, ${run.id}, ${enumName(RunState, run.state)}, ${epoch}, ${owedTo},
      now() + ${dueInMs}::integer * interval '1 millisecond', ${traceparent}, ${Run.encode(run).finish()}
    )
    on conflict (session_id, id) do update
    set state = excluded.state, epoch = excluded.epoch, owed_to = excluded.owed_to, due_at = excluded.due_at,
        record = excluded.record`);
}
