// A worker: what its executions share, the profile and environment that a session has in it, and its calls to the store.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Bus, owedRuns, sessionHoldups } from '@coppice/bus';
import type { ModelAccess } from '@coppice/models';
import { processEnvironment } from '@coppice/models/process-environment';
import { type Home, loadProfile } from '@coppice/profile';
import {
  CoppiceError,
  describeError,
  hasProblem,
  ProblemCode,
  type RunOwed,
  type Session,
  SessionServiceDefinition,
  WorkerStoreServiceDefinition,
} from '@coppice/protocol';
import {
  borrowedId,
  type Connection,
  type Deadline,
  type Logger,
  retryWhileUnavailable,
  type SessionEnvironments,
} from '@coppice/runtime';
import type { Client } from 'nice-grpc';
import { DraftFlusher } from './draft';
import { createSessionMemory, type SessionMemory } from './session-memory';

/** With the store's sweep, a dead worker's runs go on within about 11 s. */
const DEFAULT_LEASE_TTL_MS = 10_000;

export interface WorkerOptions {
  readonly store: Connection;
  readonly bus: Bus;
  readonly home: Home;
  readonly environments: SessionEnvironments;
  readonly log: Logger;
  readonly leaseTtlMs?: number;
}

/** A service that holds runs under leases, and what all of its executions share. */
export interface Worker extends Omit<WorkerOptions, 'store'> {
  readonly service: 'turn-runner' | 'compactor';
  readonly store: Client<WorkerStoreServiceDefinition, Deadline>;
  readonly sessions: Client<SessionServiceDefinition, Deadline>;
  readonly memory: SessionMemory;
  readonly draftFlusher: DraftFlusher;
  /** The keys of the runs that a full disk holds up. */
  readonly runsAwaitingSpace: Set<string>;
  readonly leaseTtlMs: number;
}

export function createWorker(service: Worker['service'], options: WorkerOptions): Worker {
  const { store, bus, home, environments, log, leaseTtlMs = DEFAULT_LEASE_TTL_MS } = options;
  return {
    service,
    store: store.client(WorkerStoreServiceDefinition),
    sessions: store.client(SessionServiceDefinition),
    memory: createSessionMemory(),
    draftFlusher: new DraftFlusher(),
    runsAwaitingSpace: new Set(),
    bus,
    home,
    environments,
    log,
    leaseTtlMs,
  };
}

/** Where a session's environment may be kept, best first. `use` names work that may have its caller's. */
export function environmentIds(
  { id, spawn }: Pick<Session, 'id'> & Partial<Session>,
  use?: string,
): string[] {
  return [...(use ? [borrowedId(id, use)] : []), id, ...(spawn ? [spawn.rootId] : [])];
}

export interface Access extends ModelAccess {
  /** Otherwise `env` is this process's. */
  readonly hasOwnEnv: boolean;
}

/** The profile as it is now, and the session's environment. See "Your environment" in docs/operate/embedded.md. */
export async function accessFor(
  worker: Pick<Worker, 'home' | 'environments'>,
  session: Pick<Session, 'id' | 'profile'> & Partial<Session>,
  use?: string,
): Promise<Access> {
  return {
    ...(await environmentFor(worker, session, use)),
    profile: await loadProfile(worker.home, session.profile),
  };
}

/** Unlike `accessFor`, it doesn't fail while config.yml has a mistake. */
export async function environmentFor(
  { environments }: Pick<Worker, 'environments'>,
  session: Pick<Session, 'id' | 'profile'> & Partial<Session>,
  use?: string,
): Promise<Omit<Access, 'profile'>> {
  const found = await environments.find(
    environmentIds(session, use),
    session.profile,
    session.project || (session.cwd ?? ''),
  );
  return { env: found?.env ?? processEnvironment(), hasOwnEnv: found !== undefined };
}

/** Short enough to move on from a frozen store, and long enough for a busy one to commit the largest step. */
export const STORE_CALL_TIMEOUT_MS = 10_000;
const FULL_DISK_PAUSE_MS = 1000;

const DISK_FULL = {
  code: ProblemCode.STORAGE_FULL,
  message: "The database's disk is full. The run can go on once you free some space.",
  retryable: true,
};

/** Repeats a call to the store through outages and a full disk: what it carries exists nowhere else. */
export async function persist<Result>(
  { bus, log, runsAwaitingSpace }: Worker,
  { sessionId, runId }: RunOwed,
  call: () => Promise<Result>,
  signal: AbortSignal,
): Promise<Result> {
  const key = owedRuns.keyOf({ sessionId, runId });
  try {
    for (; ; await sleep(FULL_DISK_PAUSE_MS, undefined, { signal })) {
      try {
        return await retryWhileUnavailable(call, signal);
      } catch (error) {
        if (hasProblem(error, ProblemCode.INTERNAL)) throw refusal(error);
        if (!hasProblem(error, ProblemCode.STORAGE_FULL)) throw error;
      }
      if (!runsAwaitingSpace.has(key)) log.error({ sessionId, runId }, DISK_FULL.message);
      runsAwaitingSpace.add(key);
      // No event can be stored, so watchers hear it live; and each time, for those that have just joined.
      bus.publish(sessionHoldups(sessionId), { runId, problem: DISK_FULL });
    }
  } finally {
    runsAwaitingSpace.delete(key);
  }
}

/** The store often passes on the database's message, which doesn't say where it comes from. */
function refusal(cause: unknown): CoppiceError {
  const message = `The session store refused this run's work: ${describeError(cause)}`;
  return new CoppiceError(ProblemCode.INTERNAL, message, { cause });
}

export function checkSpace({ runsAwaitingSpace: { size } }: Worker): void {
  if (size === 0) return;
  const waiting = size === 1 ? '1 run waits' : `${size} runs wait`;
  throw new CoppiceError(ProblemCode.STORAGE_FULL, `The database's disk is full: ${waiting} for space.`);
}
