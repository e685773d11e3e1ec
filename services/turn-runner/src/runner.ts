import type { Bus } from '@coppice/bus';
import type { ModelAccess } from '@coppice/models';
import { type Home, loadProfile } from '@coppice/profile';
import type {
  BlobServiceDefinition,
  SessionServiceDefinition,
  StoreServiceDefinition,
} from '@coppice/protocol';
import type { Deadline, Logger, SessionEnvironments } from '@coppice/runtime';
import type { Toolbox } from '@coppice/tools';
import type { Client } from 'nice-grpc';
import type { SessionMemory } from './execution/session-memory';

/** What all of a runner's executions share. */
export interface Runner {
  readonly store: Client<StoreServiceDefinition, Deadline>;
  readonly sessions: Client<SessionServiceDefinition, Deadline>;
  readonly blobs: Client<BlobServiceDefinition, Deadline>;
  readonly bus: Bus;
  readonly home: Home;
  readonly environments: SessionEnvironments;
  readonly toolbox: Toolbox;
  readonly memory: SessionMemory;
  /** The ids of the runs that a full disk holds up. */
  readonly runsAwaitingSpace: Set<string>;
  readonly leaseTtlMs: number;
  readonly log: Logger;
}

/** The profile as it is now, and the environment that the session's client sent, or else the process's own. */
export async function accessFor(
  runner: Runner,
  session: { id: string; profile: string },
): Promise<ModelAccess> {
  return {
    profile: await loadProfile(runner.home, session.profile),
    env: runner.environments.lookup(session.id) ?? process.env,
  };
}
