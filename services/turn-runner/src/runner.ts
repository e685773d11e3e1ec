import { buffer } from 'node:stream/consumers';
import type { HostClient } from '@coppice/bus';
import { type Access, type Execution, persist, type Worker } from '@coppice/execution';
import { keyVariables } from '@coppice/models';
import { placedRules, readTrust } from '@coppice/profile';
import {
  type BlobRef,
  type BlobServiceDefinition,
  type McpServer,
  McpServerSettings,
  type McpSources,
  PlacedRule,
  type PrepareCallsRequest,
  type ProjectScope,
  RunRef,
  type SearchServiceDefinition,
  type Session,
} from '@coppice/protocol';
import { type Deadline, retryWhileUnavailable } from '@coppice/runtime';
import { blobBatches } from '@coppice/thread';
import type { Client } from 'nice-grpc';

/** What all of a runner's executions share. */
export interface Runner extends Worker {
  readonly blobs: Client<BlobServiceDefinition, Deadline>;
  readonly search: Client<SearchServiceDefinition, Deadline>;
  /** A runner opens no project's file and starts no program. It asks the workspace host. */
  readonly host: HostClient;
  /** The host then has this runner's home and variables, and so masks every secret that the runner knows. */
  readonly isHostInProcess: boolean;
}

/** The runner's own variables are never sent, since its keys are among them. The host then uses its own. */
export function projectScope(
  { home }: Runner,
  { profile, env, hasOwnEnv }: Access,
  { cwd, worktree, project = '' }: Pick<Session, 'cwd'> & Partial<Session>,
): ProjectScope {
  const values = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const { passEnv } = profile.config.tools;
  return {
    cwd,
    worktree,
    project,
    profile: profile.name,
    home,
    environment: hasOwnEnv ? { values: Object.fromEntries(values) } : undefined,
    keyVariables: keyVariables(profile.config).filter((name) => !passEnv.includes(name)),
  };
}

export async function mcpSources(
  { home }: Runner,
  { profile }: Access,
  clientServers: McpServer[],
): Promise<McpSources> {
  const servers = Object.entries(profile.config.mcpServers).map(
    ([name, { includeTools: names, ...config }]) =>
      [name, McpServerSettings.create({ ...config, includeTools: names && { names } })] as const,
  );
  return {
    profileServers: Object.fromEntries(servers),
    trustedDigests: await readTrust(home, profile.name),
    clientServers,
  };
}

/** An agent has the servers that its root was given. */
export async function mcpSourcesOfSession(
  runner: Runner,
  access: Access,
  { id, spawn }: Session,
  signal: AbortSignal,
): Promise<McpSources> {
  const request = { sessionId: spawn?.rootId ?? id };
  const { servers } = await retryWhileUnavailable(
    () => runner.store.readMcpServers(request, { signal }),
    signal,
  );
  return mcpSources(runner, access, servers);
}

/** What the host needs to judge a session's calls, and to record their changes. */
export function callScope(
  runner: Runner,
  access: Access,
  session: Session,
): Partial<PrepareCallsRequest> & Pick<PrepareCallsRequest, 'allow'> {
  const { approvalRules, config } = access.profile;
  const domainRules = config.sandbox.allowedDomains.map((domain) => ({ domain }));
  return {
    project: projectScope(runner, access, session),
    run: RunRef.create({
      sessionId: session.id,
      runId: session.activeRun?.id,
      startedAt: session.activeRun?.startedAt,
    }),
    rootSessionId: session.spawn?.rootId ?? '',
    approvalMode: session.approvalMode,
    allow: [
      ...placedRules(approvalRules.allow),
      ...[...session.approvalRules, ...domainRules].map((rule) => PlacedRule.create({ rule })),
    ],
    deny: placedRules(approvalRules.deny),
    sandboxWritable: config.sandbox.writable,
    longCommandMs: config.tools.longCommandSeconds * 1000,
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
