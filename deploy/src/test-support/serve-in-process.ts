import { createLocalBus } from '@coppice/bus';
import { createLocalJobs } from '@coppice/jobs';
import { openGatewayLog } from '@coppice/profile/gateway-record';
import { type Environment, findHome } from '@coppice/profile/home';
import { createLogger, sendLogsTo, SessionEnvironments, silentLogger } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import { createMigratedDatabase, makeTempDir } from '@coppice/testing';
import type { Sql } from 'postgres';
import { openEmbeddedParts } from '../embedded/embedded-parts';
import { recordReady } from '../embedded/serve-embedded';
import { claimHome } from '../home/claim-home';
import { Lifetime } from '../lifetime';
import { SERVICES } from '../services';
import { startService } from '../start-service';

export interface InProcessServices {
  /** The store's database. */
  readonly sql: Sql;
  stop(): Promise<void>;
}

/**
 * Serves a home from the test's own process, with the embedded mode's parts and a database on the run's Postgres.
 * Commands find it as they find an embedded process. The process has one log, which goes to the latest home.
 */
export async function serveInProcess(env: Environment): Promise<InProcessServices> {
  const home = findHome(env);
  sendLogsTo(openGatewayLog(home));
  const lifetime = new Lifetime(createLogger('embedded'), { isHosted: true });
  try {
    const claimed = await claimHome(home, 'embedded', lifetime);
    const database = await createMigratedDatabase(POSTGRES_OPTIONS, migrate);
    const resendDeadline = AbortSignal.abort();
    const parts = openEmbeddedParts({ home, env, claimed, lifetime, resendDeadline }, database);
    // A session with no variables of its own would get the process's, which here are the test's.
    const environments = new SessionEnvironments({
      resendDeadline,
      find: async () => ({ env, isPlain: false }),
    });
    for (const row of SERVICES)
      await startService(row, { ...parts, environments: () => environments }, lifetime);
    recordReady(claimed);
    return { sql: database.sql, stop: () => lifetime.stop('the test has ended') };
  } catch (error) {
    await lifetime.stop('the start failed');
    throw error;
  }
}

/** A store migrates its database as it starts. */
async function migrate(sql: Sql): Promise<void> {
  const [dir, log] = [makeTempDir(), silentLogger];
  const [bus, jobs] = [createLocalBus(log), createLocalJobs({ log, stateDir: dir })];
  const store = await startSessionStore({ sql, bus, jobs, log, home: findHome({ COPPICE_HOME: dir }) });
  await store.stop();
  await Promise.all([bus.close(), jobs.close()]);
}
