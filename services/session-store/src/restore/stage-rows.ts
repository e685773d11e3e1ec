import {
  type BackupAliases,
  type BackupEntries,
  type BackupEvents,
  type BackupInputs,
  enumName,
  Input,
  InputState,
  Queue,
  required,
  Run,
  RunState,
  UserMessage,
} from '@coppice/protocol';
import { blobsOfAttachments, hasEnded } from '@coppice/thread';
import { insertEvents } from '../change/commit';
import { insertEntries } from '../entries/write';
import type { Plan } from './plan';
import { rehomeBody, rehomeEvent } from './rehome';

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
    ...insertEvents(sql, id, rehomed),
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
