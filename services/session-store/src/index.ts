import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import { Caller } from '@coppice/protocol';
import type { Home } from '@coppice/profile/home';
import type { Binding, Logger, Service } from '@coppice/runtime';
import { tendAgents } from './agents/tend';
import { bindApi } from './api';
import { RecentSessions } from './change/recent-sessions';
import { SessionTurns } from './change/session-turns';
import { explainDatabaseError } from './database/errors';
import { migrate } from './database/migrate';
import type { Sql } from './database/sql';
import { Follower } from './followers/follower';
import { MIGRATIONS } from './migrations';
import { endRolloutLeases } from './rollouts/lease';
import { rollingOut } from './rollouts/rolling-out';
import { expireLeases } from './runs/leases';
import { sweepUntil } from './runs/sweep';
import { keepAlarmsUntil } from './schedules/alarms';
import { indexing } from './search/indexing';

export { POSTGRES_OPTIONS } from './database/sql';

/** A search catches up by itself, so entries can gather for longer than a rollout's. */
const SEARCH_PACE = { debounceMs: 2000, sweepIntervalMs: 5000 };

export interface SessionStoreOptions {
  readonly sql: Sql;
  readonly bus: Bus;
  readonly jobs: Jobs;
  readonly log: Logger;
  /** Where the rollouts go. All stores of one database must share it. */
  readonly home: Home;
  /** No other process uses this database, so every stored lease is dead and its run can go on at once. */
  readonly soleOwner?: boolean;
}

export interface SessionStore extends Service {
  readonly bindings: Binding[];
}

export async function startSessionStore({
  sql,
  bus,
  jobs,
  log,
  home,
  soleOwner,
}: SessionStoreOptions): Promise<SessionStore> {
  const explain = (error: unknown): never => {
    throw explainDatabaseError(error);
  };
  await migrate(sql, MIGRATIONS).catch(explain);
  if (soleOwner) await Promise.all([expireLeases(sql), endRolloutLeases(sql)]);

  const stopping = new AbortController();
  const followers = {
    search: new Follower(sql, log, indexing(sql), SEARCH_PACE),
    rollout: new Follower(sql, log, rollingOut(sql, home)),
  };
  const tendAgentsOf = (sessionId: string): void => {
    if (stopping.signal.aborted) return;
    tendAgents({ ...shared, caller: Caller.create() }, sessionId).catch((error: unknown) => {
      log.warn({ err: error, sessionId }, "A session's agents weren't looked at. The sweep will try again");
    });
  };
  const shared = {
    sql,
    bus,
    jobs,
    home,
    turns: new SessionTurns(),
    recent: new RecentSessions(),
    followers,
    tendAgentsOf,
  };
  const sweeps = [sweepUntil, keepAlarmsUntil].map((sweep) => sweep(stopping.signal, shared, log));
  return {
    bindings: bindApi(shared),
    async check() {
      await sql`select 1`.catch(explain);
    },
    async stop() {
      stopping.abort();
      await Promise.all([...sweeps, ...Object.values(followers).map((follower) => follower.stop())]);
    },
  };
}
