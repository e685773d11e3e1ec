import { type Bus, owedRuns, preflight, runStops } from '@coppice/bus';
import type { Home } from '@coppice/profile';
import { BlobServiceDefinition, SessionServiceDefinition, StoreServiceDefinition } from '@coppice/protocol';
import type { Connection, Logger, Service, SessionEnvironments } from '@coppice/runtime';
import { createToolbox } from '@coppice/tools';
import { Executions } from './execution/executions';
import { checkSpace } from './execution/persist';
import { renewLeasesUntil } from './execution/renew-leases';
import { createSessionMemory } from './execution/session-memory';
import type { Runner } from './runner';
import { checkSession } from './session/preflight';

/** With the store's sweep, a dead runner's runs go on within about 11 s. */
const DEFAULT_LEASE_TTL_MS = 10_000;
/** Within the 10 s that Docker allows between SIGTERM and SIGKILL. */
const DRAIN_DEADLINE_MS = 8000;

export interface TurnRunnerOptions {
  readonly store: Connection;
  readonly bus: Bus;
  readonly home: Home;
  readonly environments: SessionEnvironments;
  readonly log: Logger;
  readonly leaseTtlMs?: number;
}

export async function startTurnRunner({
  store,
  bus,
  home,
  environments,
  log,
  leaseTtlMs,
}: TurnRunnerOptions): Promise<Service> {
  const runner: Runner = {
    store: store.client(StoreServiceDefinition),
    sessions: store.client(SessionServiceDefinition),
    blobs: store.client(BlobServiceDefinition),
    toolbox: createToolbox(),
    memory: createSessionMemory(),
    runsAwaitingSpace: new Set(),
    leaseTtlMs: leaseTtlMs ?? DEFAULT_LEASE_TTL_MS,
    bus,
    home,
    environments,
    log,
  };
  const executions = new Executions(runner);
  const stopping = new AbortController();
  const renewing = renewLeasesUntil(stopping.signal, runner, executions);

  const stops = await bus.subscribe(runStops, ({ runId, stoppedSessionId }) => {
    executions.stop(runId);
    if (stoppedSessionId) void runner.toolbox.stopJobs(stoppedSessionId);
  });
  const intake = await Promise.all([
    bus.respond(preflight, (query) => checkSession(runner, query)),
    // A wake-up is acknowledged at once: if this runner dies before its claim, the sweep sends another.
    bus.consume(owedRuns, (owed) => Promise.resolve(executions.wake(owed))),
  ]);

  return {
    async check() {
      checkSpace(runner);
      await Promise.all([store.check(), bus.check()]);
    },
    backgroundJobs: () => runner.toolbox.runningJobs(),
    async stop() {
      await Promise.all(intake.map((subscription) => subscription.close()));
      await executions.drain(DRAIN_DEADLINE_MS);
      stopping.abort();
      await Promise.all([renewing, stops.close(), runner.toolbox.close()]);
    },
  };
}
