import {
  type BackupAliases,
  type BackupBlob,
  type BackupEntries,
  type BackupEvents,
  type BackupInputs,
  type BackupRecord,
  type BackupSession,
  CoppiceError,
  enumName,
  Input,
  InputState,
  ProblemCode,
  PutBlobRequest,
  Queue,
  required,
  Run,
  RunState,
  SessionKind,
  ToolStatus,
  UserMessage,
} from '@coppice/protocol';
import { blobsOfAttachments, hasEnded } from '@coppice/thread';
import { commit } from '../../change/commit';
import { SessionChange } from '../../change/session-change';
import type { Store } from '../../change/store';
import { insertEntries } from '../../rows/entries';
import { insertEvents } from '../../rows/events';
import { abandonRun } from '../../turn/runs';
import { saveInstructions } from '../../turn/settings';
import { closeCall } from '../../turn/tool-calls';
import { putBlob } from '../blobs';
import type { Plan } from './plan';
import { rehomeBody, rehomeEvent, rehomeSession } from './rehome';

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

export async function stageEntries(plan: Plan, { ownerId, entries }: BackupEntries): Promise<void> {
  const { owners, lease } = plan;
  const owner = owners.get(ownerId);
  if (!owner) return;
  const placed = entries.map(({ entry, place }) => ({
    ...required(entry, 'the entry'),
    body: rehomeBody(plan, required(entry?.body, "the entry's body")),
    place: required(place, "the entry's place"),
  }));
  await lease.write(insertEntries(lease.sql, owner.id, placed));
  // The followers need to know how far a tombstone's entries go.
  if (owner.stored.session?.deleted)
    owner.stored.lastEntryId = Math.max(owner.stored.lastEntryId, placed.at(-1)?.id ?? 0);
}

export async function stageEvents(plan: Plan, { sessionId, events }: BackupEvents): Promise<void> {
  const id = plan.session(sessionId)?.id;
  if (!id) return;
  const { sql } = plan.lease;
  const rehomed = events.map((event) => rehomeEvent(plan, event));
  const runs = rehomed.flatMap(({ change }) =>
    change?.$case === 'run' && hasEnded(change.run) ? [change.run] : [],
  );
  await plan.lease.write([
    ...insertEvents(sql, [{ sessionId: id, events: rehomed }]),
    sql`
      insert into runs (session_id, epoch, traceparent, id, state, record)
      select ${id}::uuid, 0, '', * from unnest(
        ${runs.map((run) => run.id)}::uuid[],
        ${runs.map((run) => enumName(RunState, run.state))}::text[],
        ${runs.map((run) => Run.encode(run).finish())}::bytea[]
      )`,
  ]);
}

export async function stageInputs(plan: Plan, { sessionId, inputs }: BackupInputs): Promise<void> {
  const id = plan.session(sessionId)?.id;
  if (!id) return;
  const { sql } = plan.lease;
  const rows = inputs.map((row) => ({ ...row, ...required(row.input, 'the input'), sessionId: id }));
  const references = rows.flatMap((row) =>
    blobsOfAttachments(row.message?.attachments ?? []).map((hash) => ({ hash, inputId: row.id })),
  );
  await plan.lease.write([
    sql`
      insert into inputs (session_id, id, position, queue, state, cleared_by, digest, record, message)
      select ${id}::uuid, * from unnest(
        ${rows.map((row) => row.id)}::text[],
        ${rows.map((row) => row.position)}::bigint[],
        ${rows.map((row) => enumName(Queue, row.queue))}::text[],
        ${rows.map((row) => enumName(InputState, row.state))}::text[],
        ${rows.map((row) => row.clearedBy || null)}::text[],
        ${rows.map((row) => row.digest)}::bytea[],
        ${rows.map((row) => Input.encode({ ...row, message: undefined }).finish())}::bytea[],
        ${rows.map(({ state, message = UserMessage.create() }) => (state === InputState.DELIVERED ? null : UserMessage.encode(message).finish()))}::bytea[]
      )`,
    sql`
      insert into blob_references (session_id, sha256, input_id)
      select ${id}::uuid, * from unnest(
        ${references.map(({ hash }) => hash)}::text[], ${references.map(({ inputId }) => inputId)}::text[]
      )`,
  ]);
}

export async function stageAliases(plan: Plan, { sessionId, aliases }: BackupAliases): Promise<void> {
  const id = plan.session(sessionId)?.id;
  if (!id) return;
  await plan.lease.write([
    plan.lease.sql`
      insert into entry_aliases (session_id, alias, entry_id, anchor_id, record_count)
      select ${id}::uuid, * from unnest(
        ${aliases.map(({ alias }) => Buffer.from(alias))}::bytea[],
        ${aliases.map(({ entryId }) => entryId)}::bigint[],
        ${aliases.map(({ anchorId }) => anchorId)}::bigint[],
        ${aliases.map(({ recordCount }) => recordCount)}::bigint[]
      )`,
  ]);
}

/** Takes the blob's other pieces from `next`. If the restore fails, nothing refers to the blob, and gc frees it. */
export async function stageBlob(
  store: Store,
  { owners, profile }: Plan,
  first: BackupBlob,
  next: () => Promise<BackupRecord['kind']>,
): Promise<void> {
  if (owners.size === 0) return;
  async function* pieces(): AsyncIterable<PutBlobRequest> {
    for (let piece = first; ;) {
      yield PutBlobRequest.create({ profile, chunk: piece.chunk });
      if (piece.isLast) return;
      const kind = await next();
      if (kind?.$case !== 'blob') throw inconsistent(`the blob ${first.sha256} has no end`);
      piece = kind.blob;
    }
  }
  const { sha256 } = await putBlob(store, pieces());
  if (sha256 !== first.sha256) throw inconsistent(`the blob ${first.sha256} has other bytes`);
}

export function inconsistent(detail: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `The backup contradicts itself: ${detail}. Nothing was changed.`,
  );
}
