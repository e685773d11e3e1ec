import { buffer } from 'node:stream/consumers';
import type { HostClient } from '@coppice/bus';
import type { Access, Worker } from '@coppice/execution';
import { keyVariables } from '@coppice/models';
import { readTrust } from '@coppice/profile';
import {
  type BlobRef,
  type BlobServiceDefinition,
  LIMITS,
  type McpServer,
  McpServerSettings,
  type McpSources,
  type ProjectScope,
  type PutBlobRequest,
  required,
  type SearchServiceDefinition,
  type Session,
} from '@coppice/protocol';
import { type Deadline, retryWhileUnavailable } from '@coppice/runtime';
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
  cwd: string,
): ProjectScope {
  const values = Object.entries(env).filter((entry): entry is [string, string] => entry[1] !== undefined);
  const { passEnv } = profile.config.tools;
  return {
    cwd,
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

export async function saveBlob(
  runner: Runner,
  { profile }: Session,
  chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>,
): Promise<BlobRef> {
  async function* requests(): AsyncIterable<Partial<PutBlobRequest>> {
    yield { profile };
    for await (const chunk of chunks) {
      for (let offset = 0; offset < chunk.length; offset += LIMITS.blobChunkBytes) {
        yield { chunk: chunk.subarray(offset, offset + LIMITS.blobChunkBytes) };
      }
    }
  }
  return required((await runner.blobs.putBlob(requests())).blob, 'the blob');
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
