import {
  AgentProgress,
  CoppiceError,
  Event,
  type EventBatch,
  ProblemCode,
  type ReadEventsRequest,
  type ReadPositionsRequest,
  required,
  RunState,
  type SessionPosition,
  StoredSession,
} from '@coppice/protocol';
import { PAGE_BYTES } from '../database/paging';
import { columnsOf, type Sql, type Statement } from '../database/sql';
import { type EntryRow, toEntry } from './entries';
import { findSessionRow, type Reader, readSession } from './sessions';

const PAGE_EVENTS = 500;

export function liveState({ session, progress }: StoredSession): Omit<EventBatch, 'events' | 'agents'> {
  const run = session?.activeRun?.state === RunState.RUNNING ? session.activeRun : undefined;
  const { id: runId = '', holdup } = session?.activeRun ?? {};
  return {
    committedCursor: required(session, 'the session').cursor,
    draftId: run ? (progress?.draftId ?? 0) : 0,
    executionId: run?.executionId ?? '',
    holdup: holdup && { runId, problem: holdup },
  };
}

export function agentProgressOf({ session, progress }: StoredSession): AgentProgress {
  const { id: sessionId, title, cursor, activeRun } = required(session, 'the session');
  const { toolName = '', subject = '' } = progress?.openCalls[0] ?? {};
  return { sessionId, title, steps: activeRun?.steps ?? 0, toolName, subject, cursor };
}

/** An agent's session is made just after its parent begins to wait for it. */
async function readAgentProgress(reader: Reader, sessionId: string): Promise<AgentProgress> {
  const stored = (await findSessionRow(reader, sessionId))?.stored;
  return stored?.session?.activeRun ? agentProgressOf(stored) : AgentProgress.create({ sessionId });
}

export async function readEvents(
  reader: Reader,
  { sessionId, cursor }: ReadEventsRequest,
): Promise<EventBatch> {
  const { stored } = await readSession(reader, sessionId);
  const awaited = stored.session?.activeRun?.agents ?? [];
  const agents = await Promise.all(awaited.map((agent) => readAgentProgress(reader, agent.sessionId)));
  const live = { ...liveState(stored), agents };
  if (cursor > live.committedCursor) {
    const message = `The cursor ${cursor} is past the session's last event, which is ${live.committedCursor}.`;
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, message);
  }
  if (cursor === live.committedCursor) return { ...live, events: [] };

  const rows = await reader.sql<(EntryRow & { cursor: number; record: Uint8Array | null })[]>`
    select cursor, record, id, parent_id, created_at, run_id, body
    from (
      select *, sum(octet_length(coalesce(record, body))) over earlier as bytes_before
      from events left join entries on owner_id = session_id and id = entry_id
      where session_id = ${sessionId}
        and cursor between ${cursor + 1} and ${Math.min(cursor + PAGE_EVENTS, live.committedCursor)}
      window earlier as (order by cursor rows between unbounded preceding and 1 preceding)
    ) as page
    where coalesce(bytes_before, 0) < ${PAGE_BYTES}
    order by cursor`;
  const events = rows.map((row): Event =>
    row.record
      ? Event.decode(row.record)
      : { cursor: row.cursor, change: { $case: 'entry', entry: toEntry(row) } },
  );
  return { ...live, events };
}

export async function readPositions(
  { sql }: Reader,
  { sessionIds }: ReadPositionsRequest,
): Promise<SessionPosition[]> {
  // "limit 1" keeps each an index lookup, whatever the planner thinks of a young table.
  const rows = await sql<{ id: string; record: Uint8Array }[]>`
    select found.* from unnest(${sessionIds}::uuid[]) as wanted (id),
      lateral (select id, record from sessions where id = wanted.id and deleted_at is null limit 1) as found`;
  return rows.map(({ id, record }) => {
    const { committedCursor, draftId } = liveState(StoredSession.decode(record));
    return { sessionId: id, committedCursor, draftId };
  });
}

export function insertEvents(
  sql: Sql,
  sessions: readonly { readonly sessionId: string; readonly events: readonly Event[] }[],
): Statement[] {
  const rows = sessions.flatMap(({ sessionId, events }) =>
    events.map((event) => {
      const entryId = event.change?.$case === 'entry' ? event.change.entry.id : null;
      const record = entryId === null ? Event.encode(event).finish() : null;
      return { sessionId, cursor: event.cursor, entryId, record };
    }),
  );
  if (rows.length === 0) return [];
  const column = columnsOf(rows);
  return [
    sql`
      insert into events (session_id, cursor, entry_id, record)
      select * from unnest(
        ${column('sessionId')}::uuid[], ${column('cursor')}::bigint[], ${column('entryId')}::bigint[], ${column('record')}::bytea[]
      )`,
  ];
}
