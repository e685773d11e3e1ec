// A session's two queues of inputs: their rows, and how an input is delivered, held or cleared.
import { createHash } from 'node:crypto';
import {
  CoppiceError,
  enumName,
  Input,
  InputState,
  ProblemCode,
  Queue,
  required,
  UserMessage,
} from '@coppice/protocol';
import { blobsOfAttachments, selectSteering, titleOf, type WaitingInput } from '@coppice/thread';
import type { SessionChange } from '../change/session-change';
import type { Sql } from '../database/sql';
import { applySettings } from './settings';

const MAX_RETURNED_BYTES = 16 * 1024 * 1024;

export interface InputRow {
  readonly record: Uint8Array;
  readonly message: Uint8Array | null;
}

/** A waiting input, without its message unless that was at hand. */
export interface Waiting extends WaitingInput {
  readonly input: Input;
}

export function toInput({ record, message }: InputRow): Input {
  return { ...Input.decode(record), message: message ? UserMessage.decode(message) : undefined };
}

export function digestOf(message: UserMessage): Buffer {
  return createHash('sha256').update(UserMessage.encode(message).finish()).digest().subarray(0, 16);
}

export async function findInput(
  sql: Sql,
  sessionId: string,
  id: string,
): Promise<{ input: Input; digest: Buffer } | undefined> {
  const [row] = await sql<(InputRow & { digest: Buffer })[]>`
    select record, message, digest from inputs where session_id = ${sessionId} and id = ${id}`;
  return row && { input: toInput(row), digest: row.digest };
}

export async function readInput(sql: Sql, sessionId: string, id: string): Promise<Input> {
  const found = await findInput(sql, sessionId, id);
  if (!found)
    throw new CoppiceError(ProblemCode.NOT_FOUND, `The session has no input ${JSON.stringify(id)}.`);
  return found.input;
}

/** The inputs that wait as of `change`, oldest first: those stored, less those that it has taken. */
export async function readWaiting(change: SessionChange): Promise<Waiting[]> {
  if (change.session.pendingInputs === 0) return [];
  const rows = await change.sql<{ record: Uint8Array; message_bytes: number }[]>`
    select record, octet_length(message) as message_bytes from inputs
    where session_id = ${change.session.id} and state = 'waiting'
    order by position`;
  const taken = new Set(
    change.events.flatMap(({ change }) =>
      change?.$case === 'input' && change.input.state !== InputState.WAITING ? [change.input.id] : [],
    ),
  );
  return rows
    .map((row) => ({ input: Input.decode(row.record), messageBytes: row.message_bytes }))
    .filter(({ input }) => !taken.has(input.id))
    .map((waiting) => ({ ...waiting, queue: waiting.input.queue }));
}

/** Stores an input's next revision, and returns it. `message` is given where it is new or edited. */
export function putInput(
  change: SessionChange,
  next: Input,
  extra: { message?: UserMessage; clearedBy?: string } = {},
): Input {
  const { sql } = change;
  const { sessionId, id } = next;
  const input = { ...next, revision: next.revision + 1, message: undefined };
  const delivered = input.state === InputState.DELIVERED;
  const kept = delivered ? undefined : extra.message;
  const message = kept ? UserMessage.encode(kept).finish() : null;
  const queue = enumName(Queue, input.queue);
  const state = enumName(InputState, input.state);
  const record = Input.encode(input).finish();

  change.emit({ $case: 'input', input });
  if (input.revision === 1 && extra.message) {
    const [position, digest] = [change.session.cursor, digestOf(extra.message)];
    change.rows.inputs.push({ sessionId, id, position, queue, state, digest, record, message });
  } else {
    change.write(sql`
      update inputs
      set queue = ${queue}, state = ${state}, record = ${record}, cleared_by = ${extra.clearedBy || null},
          message = case when ${delivered} then null else coalesce(${message}, message) end
      where session_id = ${sessionId} and id = ${id}`);
    if (delivered || kept)
      change.write(
        sql`delete from blob_references where session_id = ${sessionId} and entry_id is null and input_id = ${id}`,
      );
  }
  for (const sha256 of blobsOfAttachments(kept?.attachments ?? [])) {
    change.write(
      sql`insert into blob_references (sha256, session_id, input_id) values (${sha256}, ${sessionId}, ${id})`,
    );
  }
  return { ...input, message: delivered ? undefined : (extra.message ?? next.message) };
}

/** Returns whether any steering joined the run. */
export async function deliverSteering(change: SessionChange): Promise<boolean> {
  const modes = required(change.session.queueModes, 'queue modes');
  const selected = selectSteering(await readWaiting(change), modes, change.progress.inputUnanswered);
  return (await deliverInputs(change, selected)).length > 0;
}

/** Leaving the queue and entering history are parts of one change, so neither happens without the other. */
export async function deliverInputs(change: SessionChange, selected: readonly Waiting[]): Promise<Input[]> {
  const inputs = await Promise.all(
    selected.map(async ({ input }) =>
      input.message ? input : readInput(change.sql, input.sessionId, input.id),
    ),
  );
  return inputs.map((input) => {
    const message = required(input.message, "a waiting input's message");
    applySettings(change, input.settings);
    if (change.session.title === '') change.updateSession({ title: titleOf(message) });
    const entry = change.append(
      { $case: 'userMessage', userMessage: message },
      input.waking ? '' : input.author,
    );
    change.addPeople([input.author]);
    // The model now answers this message, so its earlier repeats and cut replies no longer count.
    change.updateProgress({
      inputUnanswered: true,
      callHistory: undefined,
      timesSentBack: 0,
      wantsQuiet: false,
    });
    change.noteRun({ cutReplyIds: [], waking: change.run.waking && input.waking });
    return putInput(
      change,
      { ...input, state: InputState.DELIVERED, runId: change.run.id, entryId: entry.id },
      { message },
    );
  });
}

/** Empty queues are never held: the next prompt would release them anyway. */
export function holdQueues(change: SessionChange): void {
  const { queuesHeld, pendingInputs } = change.session;
  if (!queuesHeld && pendingInputs > 0) change.emit({ $case: 'queuesHeld', queuesHeld: true });
}

export function releaseQueues(change: SessionChange): void {
  if (change.session.queuesHeld) change.emit({ $case: 'queuesHeld', queuesHeld: false });
}

/** Clears one queue or both, unless this request has done so before. */
export async function clearWaiting(
  change: SessionChange,
  requestId: string,
  queue: Queue = Queue.UNSPECIFIED,
): Promise<void> {
  const [repeated] = await change.sql`
    select from inputs where session_id = ${change.session.id} and cleared_by = ${requestId} limit 1`;
  if (repeated) return;
  const waiting = (await readWaiting(change)).filter(
    (candidate) => queue === Queue.UNSPECIFIED || candidate.queue === queue,
  );
  clearInputs(
    change,
    waiting.map(({ input }) => input),
    requestId,
  );
}

export function clearInputs(change: SessionChange, inputs: readonly Input[], clearedBy?: string): Input[] {
  const cleared = inputs.map((input) =>
    putInput(change, { ...input, state: InputState.CLEARED }, { clearedBy }),
  );
  if (change.session.pendingInputs === 0) releaseQueues(change);
  return cleared;
}

export async function readCleared(sql: Sql, sessionId: string, requestId: string): Promise<Input[]> {
  const rows = await sql<InputRow[]>`
    select record, case when sum(octet_length(message)) over in_order <= ${MAX_RETURNED_BYTES} then message end as message
    from inputs
    where session_id = ${sessionId} and cleared_by = ${requestId}
    window in_order as (order by queue = 'follow-up', position)
    order by queue = 'follow-up', position`;
  return rows.map(toInput);
}
