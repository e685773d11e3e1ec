import { createHash } from 'node:crypto';
import {
  CoppiceError,
  enumName,
  Input,
  InputState,
  ProblemCode,
  Queue,
  UserMessage,
} from '@coppice/protocol';
import { blobsOfAttachments, type WaitingInput } from '@coppice/thread';
import type { SessionChange } from '../change/session-change';
import type { Sql } from '../database/sql';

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
    change.write(sql`
      insert into inputs (session_id, id, position, queue, state, digest, record, message)
      values (${sessionId}, ${id}, ${change.session.cursor}, ${queue}, ${state}, ${digestOf(extra.message)}, ${record}, ${message})`);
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
