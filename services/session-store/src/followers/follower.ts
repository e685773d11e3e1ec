import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { hasProblem, ProblemCode } from '@coppice/protocol';
import type { Logger } from '@coppice/runtime';
import { SessionTurns } from '../change/session-turns';
import type { Sql, Statement } from '../database/sql';
import { advance, type Duty } from './advance';
import { readNewestBehind, readOldestBehind, type SweepPlace } from './behind';

const SESSIONS_A_SWEEP = 20;
const CATCH_UP = { sessions: 50, entriesEach: 1000, waitMs: 2000 };
const MAX_RETRY_DELAY_MS = 600_000;
/** A step costs much the same for one commit as for ten, so a busy store lets more of them gather. */
const BUSY_REST = { timesTheRound: 4, maxMs: 2000 };

export interface Pace {
  /** How long commits gather before they are followed. */
  readonly debounceMs: number;
  readonly sweepIntervalMs: number;
}

/**
 * Keeps a duty up with every session, off the path of its commits. A commit marks its session's row as owed
 * and tells the follower; a sweep finds the marks that a crash, another store or a bulk write left.
 */
export class Follower {
  private readonly noticed = new Set<string>();
  private readonly failures = new Map<string, { delayMs: number; retryAt: number }>();
  private readonly turns = new SessionTurns();
  private readonly stopping = new AbortController();
  private readonly running: Promise<void>;
  private idling = new AbortController();
  private sweep: { dueAt: number; after?: SweepPlace; failing?: boolean } = { dueAt: 0 };

  constructor(
    private readonly sql: Sql,
    private readonly log: Logger,
    private readonly duty: Duty,
    private readonly pace: Pace = { debounceMs: 500, sweepIntervalMs: 5000 },
  ) {
    this.running = this.run();
  }

  notice(sessionId: string): void {
    if (this.noticed.size === 0) this.idling.abort();
    this.noticed.add(sessionId);
  }

  /**
   * For a reader that wants what was just committed: follows the newest of the rows of `sessions` that meet a
   * condition, and tells whether none of them is left behind. It never waits for a large backlog.
   */
  async catchUp(condition: Statement): Promise<boolean> {
    const behind = await readNewestBehind(this.sql, this.duty.name, condition, CATCH_UP.sessions + 1);
    if (behind.length === 0) return true;
    const near = behind.slice(0, CATCH_UP.sessions).filter((row) => row.entries_owed <= CATCH_UP.entriesEach);
    const late = AbortSignal.timeout(CATCH_UP.waitMs);
    const follow = async (): Promise<boolean> => {
      let done = 0;
      for (const { id } of near) {
        let outcome: Outcome = 'more';
        while (outcome === 'more' && !late.aborted) outcome = await this.step(id);
        if (outcome === 'done') done++;
      }
      return done === behind.length;
    };
    return Promise.race([follow(), once(late, 'abort').then(() => false)]);
  }

  async stop(): Promise<void> {
    this.stopping.abort();
    this.idling.abort();
    await this.running;
  }

  /** Each round gives each session one step, so a long backlog holds up nobody else. */
  private async run(): Promise<void> {
    let unfinished: string[] = [];
    let restUntil = 0;
    while (!this.stopping.signal.aborted) {
      if (unfinished.length === 0) await this.rest(restUntil);
      const startedAt = performance.now();
      const swept = unfinished.length < SESSIONS_A_SWEEP ? await this.sweepOn() : [];
      const round = new Set([...this.noticed, ...unfinished, ...swept]);
      this.noticed.clear();
      unfinished = [];
      for (const id of round) if ((await this.step(id)) === 'more') unfinished.push(id);
      const endedAt = performance.now();
      restUntil = endedAt + Math.min((endedAt - startedAt) * BUSY_REST.timesTheRound, BUSY_REST.maxMs);
    }
  }

  private async rest(atLeastUntil: number): Promise<void> {
    const untilSweepMs = (): number => this.sweep.dueAt - performance.now();
    this.idling = new AbortController();
    if (this.noticed.size === 0) await pause(untilSweepMs(), this.idling.signal);
    const gatherMs = Math.max(this.pace.debounceMs, atLeastUntil - performance.now());
    await pause(Math.min(gatherMs, untilSweepMs()), this.stopping.signal);
  }

  /** The next page of a sweep, if one is due or under way. */
  private async sweepOn(): Promise<string[]> {
    if (this.stopping.signal.aborted || performance.now() < this.sweep.dueAt) return [];
    const dueAt = performance.now() + this.pace.sweepIntervalMs;
    try {
      const page = await readOldestBehind(this.sql, this.duty.name, this.sweep.after, SESSIONS_A_SWEEP);
      this.sweep = page.length < SESSIONS_A_SWEEP ? { dueAt } : { dueAt: 0, after: page.at(-1) };
      return page.map(({ id }) => id);
    } catch (error) {
      if (!this.sweep.failing)
        this.log.warn(
          { err: error, follower: this.duty.name },
          "A follower's sweep failed, and will keep trying",
        );
      this.sweep = { dueAt, failing: true };
      return [];
    }
  }

  /** A session that fails stays owed, and is passed by for twice as long each time. */
  private step(sessionId: string): Promise<Outcome> {
    return this.turns.take(sessionId, async () => {
      const failure = this.failures.get(sessionId);
      if (this.stopping.signal.aborted || (failure && performance.now() < failure.retryAt)) return 'passed';
      try {
        const isDone = await advance(this.sql, this.duty, sessionId);
        this.failures.delete(sessionId);
        return isDone ? 'done' : 'more';
      } catch (error) {
        const delayMs = failure ? Math.min(failure.delayMs * 2, MAX_RETRY_DELAY_MS) : this.pace.debounceMs;
        this.failures.set(sessionId, { delayMs, retryAt: performance.now() + delayMs });
        // With several stores, it is usual to find another at the same step.
        this.log[hasProblem(error, ProblemCode.CONFLICT) ? 'debug' : 'warn'](
          { err: error, follower: this.duty.name, sessionId },
          'A follower failed, and will try again',
        );
        return 'passed';
      }
    });
  }
}

type Outcome = 'done' | 'more' | 'passed';

async function pause(durationMs: number, signal: AbortSignal): Promise<void> {
  if (durationMs > 0) await sleep(durationMs, undefined, { signal }).catch(() => undefined);
}
