// The rows that every turn writes. A change holds them as data, so that several changes can share one statement a table.
import type { Usage } from '@coppice/protocol';
import { columnsOf, type Sql, type Statement } from '../database/sql';
import { insertEntryRows, type NewEntryRow } from './entries';

export interface TurnRows {
  readonly entries: NewEntryRow[];
  /** In the order in which they are to be written, and each run once. */
  readonly runs: RunRow[];
  readonly inputs: NewInputRow[];
  readonly spend: SpendRow[];
}

export interface RunRow {
  readonly sessionId: string;
  readonly id: string;
  readonly state: string;
  readonly epoch: number;
  readonly owedTo: string | null;
  readonly dueInMs: number | null;
  readonly traceparent: string;
  readonly record: Uint8Array;
}

export interface NewInputRow {
  readonly sessionId: string;
  readonly id: string;
  readonly position: number;
  readonly queue: string;
  readonly state: string;
  readonly digest: Uint8Array;
  readonly record: Uint8Array;
  readonly message: Uint8Array | null;
}

export interface SpendRow {
  readonly profile: string;
  readonly model: string;
  readonly lane: number;
  readonly person: string;
  readonly usage: Usage;
}

export function writeTurnRows(sql: Sql, all: readonly TurnRows[]): Statement[] {
  const write = <Row>(rows: Row[], statementOf: (sql: Sql, rows: Row[]) => Statement): Statement[] =>
    rows.length > 0 ? [statementOf(sql, rows)] : [];
  return [
    ...write(
      all.flatMap(({ inputs }) => inputs),
      insertInputs,
    ),
    ...write(
      all.flatMap(({ entries }) => entries),
      insertEntryRows,
    ),
    ...write(
      all.flatMap(({ runs }) => runs),
      putRuns,
    ),
    ...write(
      all.flatMap(({ spend }) => spend),
      addSpend,
    ),
  ];
}

/** Of what has no small limit. */
export function bytesOfRows({ entries, inputs }: TurnRows): number {
  const entryBytes = entries.reduce((sum, { body }) => sum + body.length, 0);
  return inputs.reduce((sum, { message }) => sum + (message?.length ?? 0), entryBytes);
}

function insertInputs(sql: Sql, rows: NewInputRow[]): Statement {
  const column = columnsOf(rows);
  return sql`
    insert into inputs (session_id, id, position, queue, state, digest, record, message)
    select * from unnest(
      ${column('sessionId')}::uuid[], ${column('id')}::text[], ${column('position')}::bigint[], ${column('queue')}::text[],
      ${column('state')}::text[], ${column('digest')}::bytea[], ${column('record')}::bytea[], ${column('message')}::bytea[]
    )`;
}

function putRuns(sql: Sql, rows: RunRow[]): Statement {
  const column = columnsOf(rows);
  return sql`
    insert into runs (session_id, id, state, epoch, owed_to, due_at, traceparent, record)
    select session_id, id, state, epoch, owed_to, now() + due_in_ms * interval '1 millisecond', traceparent, record
    from unnest(
      ${column('sessionId')}::uuid[], ${column('id')}::uuid[], ${column('state')}::text[], ${column('epoch')}::integer[],
      ${column('owedTo')}::text[], ${column('dueInMs')}::integer[], ${column('traceparent')}::text[], ${column('record')}::bytea[]
    ) as run (session_id, id, state, epoch, owed_to, due_in_ms, traceparent, record)
    on conflict (session_id, id) do update
    set state = excluded.state, epoch = excluded.epoch, owed_to = excluded.owed_to, due_at = excluded.due_at,
        record = excluded.record`;
}

/** In one order, so that two commits can't each hold a row that the other needs. */
function addSpend(sql: Sql, rows: SpendRow[]): Statement {
  const column = columnsOf(rows);
  const used = columnsOf(rows.map(({ usage }) => usage));
  return sql`
    insert into spend as total (
      day, profile, model, lane, person, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, cost_usd
    )
    select (now() at time zone 'utc')::date, profile, model, lane, person,
      sum(input), sum(output), sum(cache_read), sum(cache_write), sum(cost)
    from unnest(
      ${column('profile')}::text[], ${column('model')}::text[], ${column('lane')}::integer[], ${column('person')}::text[],
      ${used('inputTokens')}::bigint[], ${used('outputTokens')}::bigint[], ${used('cacheReadTokens')}::bigint[],
      ${used('cacheWriteTokens')}::bigint[], ${used('costUsd')}::float8[]
    ) as call (profile, model, lane, person, input, output, cache_read, cache_write, cost)
    group by profile, model, lane, person order by profile, model, lane, person
    on conflict (day, profile, model, lane, person) do update set
      input_tokens = total.input_tokens + excluded.input_tokens,
      output_tokens = total.output_tokens + excluded.output_tokens,
      cache_read_tokens = total.cache_read_tokens + excluded.cache_read_tokens,
      cache_write_tokens = total.cache_write_tokens + excluded.cache_write_tokens,
      cost_usd = total.cost_usd + excluded.cost_usd`;
}
