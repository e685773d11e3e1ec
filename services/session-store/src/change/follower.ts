import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasProblem, ProblemCode, StoredSession } from '@coppice/protocol';
import { KeyedMutex, type Logger } from '@coppice/runtime';
import type { Sql, Statement } from '../database/sql';

const SESSIONS_A_SWEEP = 20;
const CATCH_UP = { sessions: 50, entriesEach: 1000, waitMs: 2000 };
const MAX_RETRY_DELAY_MS = 600_000;
/** A follower that makes room for turns gets a tenth of the time. */
const REST = { timesTheWork: 9, maxMs: 5000 };
/** While runs are under way, it rests after this much work. More commits then gather, and a step costs much the same for ten. */
const WORK_BETWEEN_RESTS_MS = 20;
/** This soon after a commit, the turn's next one is probably coming. */
const YIELD = { withinMs: 2000, minRestMs: 250 };

export interface FollowerTiming {
  /** How long commits gather before they are followed. */
  readonly debounceMs: number;
  readonly sweepIntervalMs: number;
  /** For a database with one connection, where each step holds up every turn. */
  readonly yieldsToTurns?: boolean | undefined;
}

/**
 * Runs a task, such as indexing, after each session's commits, without delaying them. A commit marks the session's row
 * as behind and notifies the follower. A sweep finds the marks that a crash, another store or a bulk write left.
 */
export class Follower {
  readonly #notified = new Set<string>();
  readonly #failures = new Map<string, { delayMs: number; retryAt: number }>();
  readonly #mutex = new KeyedMutex();
  readonly #stopping = new AbortController();
  readonly #running: Promise<void>;
  #notifiedAt = -Infinity;
  #workingSince = 0;
  #idling = new AbortController();
  #sweep: { dueAt: number; after?: SweepPlace; failing?: boolean };
  readonly #sql: Sql;
  readonly #log: Logger;
  readonly #task: FollowerTask;
  readonly #timing: FollowerTiming;

  constructor(sql: Sql, log: Logger, task: FollowerTask, timing: Partial<FollowerTiming> = {}) {
    this.#sql = sql;
    this.#log = log;
    this.#task = task;
    this.#timing = { debounceMs: 500, sweepIntervalMs: 5000, ...timing };
    // A process is often started for a turn, which the first sweep would hold up.
    this.#sweep = { dueAt: timing.yieldsToTurns ? performance.now() + this.#timing.debounceMs : 0 };
    this.#running = this.#run();
  }

  notify(sessionId: string): void {
    if (this.#notified.size === 0) this.#idling.abort();
    this.#notified.add(sessionId);
    this.#notifiedAt = performance.now();
  }

  /**
   * For a reader that wants what was just committed: follows the newest of the rows of `sessions` that meet a
   * condition, and tells whether none of them is left behind. It never waits for a large backlog.
   */
  async catchUp(condition: Statement): Promise<boolean> {
    const behind = await readNewestBehind(this.#sql, this.#task.name, condition, CATCH_UP.sessions + 1);
    if (behind.length === 0) return true;
    const near = behind.slice(0, CATCH_UP.sessions).filter((row) => row.entries_owed <= CATCH_UP.entriesEach);
    const late = AbortSignal.timeout(CATCH_UP.waitMs);
    const follow = async (): Promise<boolean> => {
      let done = 0;
      for (const { id } of near) {
        let outcome: Outcome = 'more';
        while (outcome === 'more' && !late.aborted) outcome = await this.#step(id, async () => undefined);
        if (outcome === 'done') done++;
      }
      return done === behind.length;
    };
    return Promise.race([follow(), once(late, 'abort').then(() => false)]);
  }

  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#idling.abort();
    await this.#running;
  }

  /** Each round gives each session one step, so a long backlog holds up nobody else. */
  async #run(): Promise<void> {
    let unfinished: string[] = [];
    while (!this.#stopping.signal.aborted) {
      if (unfinished.length === 0) await this.#waitForWork();
      this.#workingSince = performance.now();
      const swept = unfinished.length < SESSIONS_A_SWEEP ? await this.#nextSweepPage() : [];
      const round = new Set([...this.#notified, ...unfinished, ...swept]);
      unfinished = [];
      for (const id of round) {
        this.#notified.delete(id);
        if ((await this.#step(id, this.#giveWay)) === 'more') {
          unfinished.push(id);
          await this.#giveWay();
        } else if (performance.now() - this.#workingSince >= WORK_BETWEEN_RESTS_MS) {
          await this.#restIf(await isAnyRunUnderWay(this.#sql));
        }
      }
    }
  }

  /** Within one session's long backlog. */
  readonly #giveWay: GiveWay = () => {
    const isTurnNear = performance.now() - this.#notifiedAt < YIELD.withinMs;
    return this.#restIf(isTurnNear && this.#timing.yieldsToTurns === true, YIELD.minRestMs);
  };

  async #restIf(isBusy: boolean, minMs = 0): Promise<void> {
    const restMs = Math.max((performance.now() - this.#workingSince) * REST.timesTheWork, minMs);
    if (isBusy) await pause(Math.min(restMs, REST.maxMs), this.#stopping.signal);
    this.#workingSince = performance.now();
  }

  async #waitForWork(): Promise<void> {
    const untilSweepMs = (): number => this.#sweep.dueAt - performance.now();
    this.#idling = new AbortController();
    if (this.#notified.size === 0) await pause(untilSweepMs(), this.#idling.signal);
    await pause(Math.min(this.#timing.debounceMs, untilSweepMs()), this.#stopping.signal);
  }

  /** The next page of a sweep, if one is due or under way. */
  async #nextSweepPage(): Promise<string[]> {
    if (this.#stopping.signal.aborted || performance.now() < this.#sweep.dueAt) return [];
    const dueAt = performance.now() + this.#timing.sweepIntervalMs;
    try {
      const page = await readOldestBehind(this.#sql, this.#task.name, this.#sweep.after, SESSIONS_A_SWEEP);
      this.#sweep = page.length < SESSIONS_A_SWEEP ? { dueAt } : { dueAt: 0, after: page.at(-1) };
      return page.map(({ id }) => id);
    } catch (error) {
      if (!this.#sweep.failing)
        this.#log.warn(
          { err: error, follower: this.#task.name },
          "A follower's sweep failed, and will keep trying",
        );
      this.#sweep = { dueAt, failing: true };
      return [];
    }
  }

  /** A session that fails stays marked, and is skipped for twice as long each time. */
  #step(sessionId: string, giveWay: GiveWay): Promise<Outcome> {
    return this.#mutex.runExclusive(sessionId, async () => {
      const failure = this.#failures.get(sessionId);
      if (this.#stopping.signal.aborted || (failure && performance.now() < failure.retryAt)) return 'skipped';
      try {
        const isDone = await advance(this.#sql, this.#task, sessionId, giveWay);
        this.#failures.delete(sessionId);
        return isDone ? 'done' : 'more';
      } catch (error) {
        const delayMs = failure ? Math.min(failure.delayMs * 2, MAX_RETRY_DELAY_MS) : this.#timing.debounceMs;
        this.#failures.set(sessionId, { delayMs, retryAt: performance.now() + delayMs });
        // With several stores, it is usual to find another at the same step.
        this.#log[hasProblem(error, ProblemCode.CONFLICT) ? 'debug' : 'warn'](
          { err: error, follower: this.#task.name, sessionId },
          'A follower failed, and will try again',
        );
        return 'skipped';
      }
    });
  }
}

type Outcome = 'done' | 'more' | 'skipped';

async function pause(durationMs: number, signal: AbortSignal): Promise<void> {
  if (durationMs > 0) await sleep(durationMs, undefined, { signal }).catch(() => undefined);
}

/** A session as it stands, which may be a tombstone, and how far it has been followed. */
export interface Backlog {
  readonly stored: StoredSession;
  readonly revision: number;
  /** Its own entries past this one are still to do. There may be none, as after a rename. */
  readonly afterId: number;
}

export interface Progress {
  /** The new watermark. Short of the session's last entry, another step follows. */
  readonly reachedId: number;
  /** Committed together with the watermark. */
  readonly statements: Statement[];
}

/** Rests if a turn needs the database, for a time in proportion to the work since the last call. */
export type GiveWay = () => Promise<void>;

/** Work that is done after each session's commits. */
export interface FollowerTask {
  /** As in the default of `sessions.followers_behind`. */
  readonly name: string;
  /**
   * Processes some entries, and calls `giveWay` often if that takes long. It must be safe to repeat: after a crash,
   * and on two stores at once.
   */
  step(backlog: Backlog, giveWay: GiveWay): Promise<Progress>;
}

/** Takes one step, if one is owed, and tells whether that was the last. */
async function advance(sql: Sql, task: FollowerTask, sessionId: string, giveWay: GiveWay): Promise<boolean> {
  const backlog = await readBacklog(sql, task.name, sessionId);
  if (!backlog) return true;
  const { reachedId, statements } = await task.step(backlog, giveWay);
  const isDone = reachedId >= backlog.stored.lastEntryId;
  await sql.batch([
    // A step that a crash loses is lost whole, and taken again.
    sql`set local synchronous_commit = off`,
    ...statements,
    sql`
      insert into watermarks (session_id, follower, entry_id) values (${sessionId}, ${task.name}, ${reachedId})
      on conflict (session_id, follower) do update set entry_id = excluded.entry_id
      where watermarks.entry_id < excluded.entry_id`,
    sql`
      update sessions set followers_behind = array_remove(followers_behind, ${task.name})
      where ${isDone} and id = ${sessionId} and revision = ${backlog.revision}`,
  ]);
  return isDone;
}

async function readBacklog(sql: Sql, name: string, sessionId: string): Promise<Backlog | undefined> {
  const [row] = await sql<{ record: Uint8Array; revision: number; entry_id: number | null }[]>`
    select record, revision, (select entry_id from watermarks where session_id = id and follower = ${name})
    from sessions where id = ${sessionId} and ${name} = any(followers_behind)`;
  if (!row) return undefined;
  const stored = StoredSession.decode(row.record);
  return { stored, revision: row.revision, afterId: row.entry_id ?? stored.firstOwnEntryId - 1 };
}

/** False if the database doesn't answer, which the next step finds out too. */
async function isAnyRunUnderWay(sql: Sql): Promise<boolean> {
  // The order makes the planner use the index of active runs.
  const query = sql`select from runs where state = 'running' order by session_id limit 1`;
  return (await query.catch(() => [])).length > 0;
}

// Both queries read an index that holds only the sessions that some follower is behind on.

interface SweepPlace {
  readonly id: string;
  /** As text, since a Date would drop the microseconds. */
  readonly changed_at: string;
}

function readOldestBehind(
  sql: Sql,
  name: string,
  after: SweepPlace | undefined,
  limit: number,
): Promise<SweepPlace[]> {
  return sql<SweepPlace[]>`
    select id, updated_at::text as changed_at from sessions
    where ${isBehind(sql, name)}
      ${after ? sql`and (updated_at, id) > (${after.changed_at}::text::timestamptz, ${after.id})` : sql``}
    order by updated_at, id limit ${limit}`;
}

function readNewestBehind(
  sql: Sql,
  name: string,
  condition: Statement,
  limit: number,
): Promise<{ id: string; entries_owed: number }[]> {
  return sql<{ id: string; entries_owed: number }[]>`
    select id, last_entry_id - coalesce(
      (select entry_id from watermarks where session_id = id and follower = ${name}),
      (select max(first_id) - 1 from entry_ranges where session_id = id),
      0
    ) as entries_owed
    from sessions where ${isBehind(sql, name)} and ${condition}
    order by updated_at desc, id desc limit ${limit}`;
}

function isBehind(sql: Sql, name: string): Statement {
  return sql`followers_behind <> '{}' and ${name} = any(followers_behind)`;
}
