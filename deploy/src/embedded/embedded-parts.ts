import { join } from 'node:path';
import { createLocalBus } from '@coppice/bus';
import type { EmbeddedPostgres } from '@coppice/embedded-postgres';
import { createLocalJobs } from '@coppice/jobs';
import type { Environment, Home } from '@coppice/profile/home';
import { ensureOwnerToken } from '@coppice/profile/secrets';
import { required } from '@coppice/protocol';
import { connectInProcess, type Connection, createLogger, SessionEnvironments } from '@coppice/runtime';
import type { ClaimedHome } from '../home/claim-home';
import { modeDir } from '../home/data-dirs';
import type { Lifetime } from '../lifetime';
import type { PartSources } from '../parts';
import { leaseTtlMsOf, readSettings } from '../settings';
import { environmentFallback } from './environment-fallback';
import { openEmbeddedGateway } from './open-gateway';

export interface EmbeddedHost {
  readonly home: Home;
  readonly env: Environment;
  readonly claimed: ClaimedHome;
  readonly lifetime: Lifetime;
  /** See `EnvironmentFallback`. */
  readonly resendDeadline: AbortSignal;
}

/** One of each part, which all services share. */
export function openEmbeddedParts(host: EmbeddedHost, database: EmbeddedPostgres): PartSources {
  const { home, env, lifetime } = host;
  const { log } = lifetime;
  lifetime.onStop('the database', () => database.close());
  const leaseTtlMs = leaseTtlMsOf(readSettings(['COPPICE_LEASE_TTL_MS'], env));
  const ownerToken = ensureOwnerToken(home);

  const bus = createLocalBus(log);
  lifetime.onStop('the bus', () => bus.close());
  const jobs = createLocalJobs({ log, stateDir: join(modeDir(home, 'embedded'), 'jobs') });
  lifetime.onStop('the jobs', () => jobs.close());

  const environments = new SessionEnvironments(environmentFallback(env, host.resendDeadline, log));
  let store: Connection | undefined;
  return {
    home: () => home,
    bus: () => bus,
    jobs: () => jobs,
    // The home's lock shows that no other runner lives, so its runs go on without waiting for their leases.
    database: () => ({ sql: database.sql, soleOwner: true }),
    offerStore: () => async (service) => {
      store = connectInProcess(service.bindings, createLogger('session-store'));
      return service;
    },
    store: () => required(store, 'the store'),
    ownerToken: () => ownerToken,
    hostToken: () => undefined,
    hostLink: () => ({ bus }),
    hostEnv: () => env,
    isHostInProcess: () => true,
    openGateway: () => (start) => openEmbeddedGateway(host, start),
    environments: () => environments,
    leaseTtlMs: () => leaseTtlMs,
  };
}
