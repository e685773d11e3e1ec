// How decided changes reach the database.
import { setImmediate as nextTurn } from 'node:timers/promises';
import { enumName, OWNER_TOKEN_NAME, SessionKind, StoredSession } from '@coppice/protocol';
import { within } from '@coppice/runtime';
import { openPlanOf, projectOfSession } from '@coppice/thread';
import { isOutage } from '../database/errors';
import type { Sql, Statement } from '../database/sql';
import { insertEvents } from '../rows/events';
import { bytesOfRows, writeTurnRows } from '../rows/turn-rows';
import type { SessionChange } from './session-change';

const MAX_CHANGES_A_GROUP = 64;
/** A larger change would hold the others up, and gain nothing. */
const MAX_GROUPED_BYTES = 64 * 1024;
/** How long changes wait for the group before them, which may itself be waiting for a lock. */
const MAX_WAIT_MS = 20;

interface Encoded {
  readonly change: SessionChange;
  /** The session's. */
  readonly record: Uint8Array;
}

interface Waiting extends Encoded {
  readonly resolve: (record: Uint8Array) => void;
  readonly reject: (error: unknown) => void;
}

/** Writes a change as one transaction, in one round trip. Returns the session's record. */
export async function commit(change: SessionChange): Promise<Uint8Array> {
  const encoded = encode(change);
  await write(change.sql, [encoded]);
  return encoded.record;
}

/**
 * A transaction and its statements cost more than their rows. So the changes that come while one group is being
 * committed form the next, which is one transaction. On a store that isn't busy, each group is a single change.
 */
export class GroupCommits {
  readonly #waiting: Waiting[] = [];
  #isWriting = false;
  readonly #sql: Sql;

  constructor(sql: Sql) {
    this.#sql = sql;
  }

  /** As `commit`: it resolves once the change is durable, and no other change's fault can fail it. */
  add(change: SessionChange): Promise<Uint8Array> {
    // Other statements take locks in an order of their own.
    const isPlain = change.basis.revision > 0 && change.statements.length === 0;
    if (!isPlain || bytesOfRows(change.rows) > MAX_GROUPED_BYTES) return commit(change);
    return new Promise((resolve, reject) => {
      this.#waiting.push({ ...encode(change), resolve, reject });
      if (!this.#isWriting) void this.#writeWaiting();
    });
  }

  async #writeWaiting(): Promise<void> {
    this.#isWriting = true;
    do {
      await nextTurn();
      const groups: Promise<void>[] = [];
      while (this.#waiting.length > 0)
        groups.push(this.#settle(this.#waiting.splice(0, MAX_CHANGES_A_GROUP)));
      await within(MAX_WAIT_MS, Promise.all(groups));
    } while (this.#waiting.length > 0);
    this.#isWriting = false;
  }

  async #settle(group: readonly Waiting[]): Promise<void> {
    try {
      await write(this.#sql, group);
      for (const { resolve, record } of group) resolve(record);
    } catch (error) {
      // After an outage the group may or may not be stored. Any other failure has undone it, and is one member's.
      if (group.length === 1 || isOutage(error)) for (const { reject } of group) reject(error);
      else await Promise.all(group.map((member) => this.#settle([member])));
    }
  }
}

function encode(change: SessionChange): Encoded {
  // In place, so that a response that holds the session says what is stored.
  change.session.updatedAt = change.activeAt;
  return { change, record: StoredSession.encode(change.stored).finish() };
}

async function write(sql: Sql, group: readonly Encoded[]): Promise<void> {
  // Whatever locks the rows of several sessions takes them in this order.
  const sorted = group.toSorted((a, b) => (a.change.session.id < b.change.session.id ? -1 : 1));
  const changes = sorted.map(({ change }) => change);
  await sql.batch([
    // First, so that a stale change fails here and nowhere else.
    ...sorted.flatMap(({ change, record }) =>
      change.basis.revision === 0 ? insertSession(change, record) : [updateSession(change, record)],
    ),
    ...writeTurnRows(
      sql,
      changes.map(({ rows }) => rows),
    ),
    ...changes.flatMap(({ statements }) => statements),
    ...insertEvents(
      sql,
      changes.map(({ session, events }) => ({ sessionId: session.id, events })),
    ),
  ]);
}

function insertSession({ sql, session, stored, activeAt }: SessionChange, record: Uint8Array): Statement[] {
  return [
    sql`insert into profiles (name) values (${session.profile}) on conflict do nothing`,
    sql`
      insert into sessions (
        id, profile, kind, cwd, updated_at, revision, decided_at_revision, busy, pending_inputs, queues_held,
        plan_waits, last_entry_id, tip_id, horizon_id, deleted_at, host, created_by, record
      ) values (
        ${session.id}, ${session.profile}, ${enumName(SessionKind, session.kind)}, ${projectOfSession(session)}, ${activeAt}, 1, 0,
        ${session.activeRun !== undefined}, ${session.pendingInputs}, ${session.queuesHeld}, ${openPlanOf(session) !== 0},
        ${stored.lastEntryId}, ${stored.tipId}, ${stored.horizonId}, case when ${session.deleted} then now() end,
        ${session.host}, ${session.createdBy || OWNER_TOKEN_NAME}, ${record}
      )`,
    sql`
      insert into entry_ranges (session_id, first_id, owner_id)
      values (${session.id}, ${stored.firstOwnEntryId}, ${session.id})`,
  ];
}

function updateSession(
  { sql, session, stored, basis, activeAt }: SessionChange,
  record: Uint8Array,
): Statement {
  return sql`
    update sessions
    set revision = revision + 1, decided_at_revision = ${basis.revision}, cwd = ${projectOfSession(session)}, updated_at = ${activeAt},
        busy = ${session.activeRun !== undefined}, pending_inputs = ${session.pendingInputs}, archived = ${session.archived},
        queues_held = ${session.queuesHeld}, last_entry_id = ${stored.lastEntryId}, followers_behind = default,
        plan_waits = ${openPlanOf(session) !== 0}, deleted_at = case when ${session.deleted} then now() end,
        host = ${session.host}, created_by = ${session.createdBy || OWNER_TOKEN_NAME}, record = ${record}
    where id = ${session.id}`;
}
