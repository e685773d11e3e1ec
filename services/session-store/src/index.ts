import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile/home';
import { Caller } from '@coppice/protocol';
import { type Binding, KeyedMutex, type Logger, type Service } from '@coppice/runtime';
import { bindApi } from './api';
import { GroupCommits } from './change/commit';
import { Follower } from './change/follower';
import { HostNotices } from './change/hosts';
import { SessionCache } from './change/session-cache';
import { explainDatabaseError } from './database/errors';
import { migrate } from './database/migrate';
import { MIGRATIONS } from './database/migrations';
import type { Sql } from './database/sql';
import { endRolloutLeases, rolloutTask } from './features/export/rollouts';
import { sweepAlarms } from './features/schedules';
import { indexingTask } from './features/search/indexing';
import { syncAgents } from './turn/agents';
import { expireLeases } from './turn/claim';
import { sweepDueRuns } from './turn/sweep';
import { sweepHosts } from './turn/sweep-hosts';

export { POSTGRES_OPTIONS } from './database/sql';

/** A search first indexes what it needs, so the index may lag further behind than a rollout. */
const SEARCH_DEBOUNCE_MS = 2000;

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
    search: new Follower(sql, log, indexingTask(sql), {
      debounceMs: SEARCH_DEBOUNCE_MS,
      yieldsToTurns: soleOwner,
    }),
    rollout: new Follower(sql, log, rolloutTask(sql, home), { yieldsToTurns: soleOwner }),
  };
  const scheduleAgentSync = (sessionId: string): void => {
    if (stopping.signal.aborted) return;
    syncAgents({ ...shared, caller: Caller.create() }, sessionId).catch((error: unknown) => {
      log.warn({ err: error, sessionId }, "A session's agents weren't synced. The sweep will try again");
    });
  };
  const shared = {
    sql,
    bus,
    jobs,
    hosts: new HostNotices(bus),
    home,
    mutex: new KeyedMutex(),
    cache: new SessionCache(),
    commits: new GroupCommits(sql),
    followers,
    scheduleAgentSync,
  };
  const sweeps = [sweepDueRuns, sweepHosts, sweepAlarms].map((sweep) => sweep(stopping.signal, shared, log));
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
