import { type BackupSession, enumName, required, SessionKind, ToolStatus } from '@coppice/protocol';
import { commit } from '../change/commit';
import { SessionChange } from '../change/session-change';
import { closeCall } from '../runs/calls';
import { abandonRun } from '../runs/end';
import { saveInstructions } from '../sessions/instructions';
import type { Plan } from './plan';
import { rehomeSession } from './rehome';

/** Fills in the session's row, all but that it stays deleted until the restore is published. */
export async function stageSession(plan: Plan, record: BackupSession): Promise<void> {
  const saved = required(record.stored, 'the stored session');
  const original = required(saved.session, 'the session');
  const staged = plan.session(original.id);
  if (!staged) return;

  const { sql } = plan.lease;
  const stored = { ...saved, session: rehomeSession(plan, original) };
  const change = new SessionChange(sql, { stored, revision: 1, overdueMs: 0 });
  change.activeAt = original.updatedAt ?? change.now;
  const ranges = plan.rangesOf(original.id);
  change.write(
    plan.lease.fence(),
    sql`
      update sessions
      set kind = ${enumName(SessionKind, original.kind)}, tip_id = ${saved.tipId}, horizon_id = ${saved.horizonId},
          followers_behind = '{}'
      where id = ${staged.id}`,
    sql`
      insert into entry_ranges (session_id, first_id, owner_id)
      select ${staged.id}::uuid, * from unnest(
        ${ranges.map(({ firstId }) => firstId)}::bigint[], ${ranges.map(({ ownerId }) => ownerId)}::uuid[]
      )`,
  );
  if (saved.instructionsRevision !== 0) saveInstructions(change, record);
  if (original.activeRun) await interrupt(change);

  staged.stored = { ...change.stored, session: change.session };
  staged.import = record.import;
  staged.wasInterrupted = original.activeRun !== undefined;
  change.stored.session = { ...change.session, deleted: true };
  await commit(change);
}

/** The run may have gone on where the backup was made, so even a call that hadn't begun may have run. */
async function interrupt(change: SessionChange): Promise<void> {
  const text =
    'Outcome unknown: the session was restored from a backup that was made before this call ended. It may have ' +
    'done all, part or none of its work, and it was not run again. Check the current state before you repeat it.';
  for (const { id } of change.progress.openCalls) closeCall(change, id, ToolStatus.OUTCOME_UNKNOWN, text);
  await abandonRun(change, 'The run was under way when the backup was made.');
}
