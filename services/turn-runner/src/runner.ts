import { buffer } from 'node:stream/consumers';
import { connectHost, type HostClient, TICKET_START_MS } from '@coppice/bus';
import { type Access, type Execution, persist, type Worker } from '@coppice/execution';
import { keyVariables } from '@coppice/models';
import { callSettings, ownHookSources, ownMcpSources } from '@coppice/profile';
import {
  type BlobRef,
  type BlobServiceDefinition,
  HookSources,
  McpServers,
  McpSources,
  PlacedRule,
  type PrepareCallsRequest,
  type ProjectScope,
  RunRef,
  type SearchServiceDefinition,
  type Session,
  type TaskServiceDefinition,
} from '@coppice/protocol';
import { type Deadline, environmentMessage, retryWhileUnavailable } from '@coppice/runtime';
import { blobBatches } from '@coppice/thread';
import type { Client } from 'nice-grpc';
import type { Scripts } from './script-pool';

/**
 * How long a run keeps its runner while the host is away, as for a restart. Then it waits in the store, where a stop
 * ends it at once, so any ticket that it has must be too old to start.
 */
const HOST_PATIENCE_MS = TICKET_START_MS + 1000;

/** What all of a runner's executions share. */
export interface SharedRunner extends Worker {
  readonly blobs: Client<BlobServiceDefinition, Deadline>;
  readonly search: Client<SearchServiceDefinition, Deadline>;
  readonly tasks: Client<TaskServiceDefinition, Deadline>;
  /** The host then has this runner's home and variables, and so masks every secret that the runner knows. */
  readonly isHostInProcess: boolean;
  readonly scripts: Scripts;
}

/** A runner at work for one host. */
export interface Runner extends SharedRunner {
  /** A runner opens no project's file and starts no program. It asks the workspace host. */
  readonly host: HostClient;
  /** For a request that mustn't reach two instances of the host: it is never sent again. */
  readonly hostOnce: HostClient;
  /** Such a host has settings of its own for what runs there, and gets none of the profile's but its deny rules. */
  readonly isHostPersonal: boolean;
}

/** The reply to a gateway's question that succeeds. A failure is thrown, and becomes the reply's `problem`. */
export type Answered<Reply> = Omit<Reply, 'problem'>;

/** `name` is as `Session.host` has it. */
export function withHost(runner: SharedRunner, name: string, people: () => string[]): Runner {
  return {
    ...runner,
    host: connectHost(runner.bus, { name, people, patienceMs: HOST_PATIENCE_MS }),
    hostOnce: connectHost(runner.bus, { name, people }),
    isHostPersonal: name !== '',
    isHostInProcess: runner.isHostInProcess && name === '',
  };
}

/** The runner's own variables are never sent, since its keys are among them. The host then uses its own. */
export function projectScope(
  { home, isHostPersonal }: Runner,
  { profile, env, hasOwnEnv }: Access,
  { id = '', spawn, cwd, worktree, project = '' }: Pick<Session, 'cwd'> & Partial<Session>,
): ProjectScope {
  const passEnv = isHostPersonal ? [] : profile.config.tools.passEnv;
  return {
    sessionId: spawn?.rootId ?? id,
    cwd,
    worktree,
    project,
    profile: profile.name,
    home,
    environment: hasOwnEnv && !isHostPersonal ? environmentMessage(env) : undefined,
    keyVariables: keyVariables(profile.config).filter((name) => !passEnv.includes(name)),
  };
}

export async function mcpSources(
  { home, isHostPersonal }: Runner,
  { profile }: Access,
  { servers: clientServers, givenBy: clientServersBy }: McpServers = McpServers.create(),
): Promise<McpSources> {
  return {
    ...McpSources.create(isHostPersonal ? {} : await ownMcpSources(home, profile)),
    clientServers,
    clientServersBy,
  };
}

export async function hookSources(
  { home, isHostPersonal }: Runner,
  { profile }: Access,
): Promise<HookSources> {
  return isHostPersonal ? HookSources.create() : ownHookSources(home, profile);
}

/** An agent has the servers that its root was given. */
export async function mcpSourcesOfSession(
  runner: Runner,
  access: Access,
  { id, spawn }: Session,
  signal: AbortSignal,
): Promise<McpSources> {
  const request = { sessionId: spawn?.rootId ?? id };
  const given = await retryWhileUnavailable(() => runner.store.readMcpServers(request, { signal }), signal);
  return mcpSources(runner, access, given);
}

/** What the host needs to judge a session's calls, and to record their changes. */
export function callScope(
  runner: Runner,
  access: Access,
  session: Session,
): Partial<PrepareCallsRequest> & Pick<PrepareCallsRequest, 'allow'> {
  const { allow, deny, ...settings } = callSettings(access.profile);
  return {
    project: projectScope(runner, access, session),
    run: RunRef.create({
      sessionId: session.id,
      runId: session.activeRun?.id,
      startedAt: session.activeRun?.startedAt,
    }),
    rootSessionId: session.spawn?.rootId ?? '',
    approvalMode: session.approvalMode,
    ...(!runner.isHostPersonal && settings),
    allow: [
      ...(runner.isHostPersonal ? [] : allow),
      ...session.approvalRules.map((rule) => PlacedRule.create({ rule })),
    ],
    deny,
  };
}

export async function saveBlobs(
  { store }: Runner,
  { profile }: Session,
  blobs: readonly Uint8Array[],
): Promise<BlobRef[]> {
  const saved: BlobRef[] = [];
  for (const batch of blobBatches(blobs, ({ length }) => length))
    saved.push(...(await store.saveBlobs({ profile, blobs: batch })).blobs);
  return saved;
}

/** For blobs that exist nowhere else, so it waits out an outage of the store. */
export async function persistBlobs(
  runner: Runner,
  execution: Execution,
  blobs: readonly Uint8Array[],
): Promise<void> {
  const { lease, session, interruptions } = execution;
  await persist(runner, lease, () => saveBlobs(runner, session, blobs), interruptions.storeSignal);
}

export function readWholeBlob(
  runner: Runner,
  session: Session,
  { sha256 }: Pick<BlobRef, 'sha256'>,
): Promise<Buffer> {
  return buffer(readBlob(runner, session, sha256));
}

export async function* readBlob(runner: Runner, session: Session, sha256: string): AsyncIterable<Uint8Array> {
  for await (const { chunk } of runner.blobs.getBlob({ sessionId: session.id, sha256 })) yield chunk;
}
