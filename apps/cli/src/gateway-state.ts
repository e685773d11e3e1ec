import { connect, type GatewayClient } from '@coppice/client';
import { type GatewayEndpoint, remoteEndpoint } from '@coppice/client/launch';
import {
  gatewayLogPath,
  type GatewayRecord,
  isRunning,
  readLiveRecord,
  readStopNote,
} from '@coppice/profile/gateway-record';
import { readOwnerToken } from '@coppice/profile/secrets';
import { describeError, type GetStatusResponse } from '@coppice/protocol';
import type { Cli } from './cli';
import { dashboardUrlFromHere } from './dashboard-url';

export interface ServiceState {
  readonly name: string;
  readonly pid: number;
  /** Null while it is healthy. */
  readonly trouble: string | null;
}

/** What `gateway status --json` prints. */
export interface GatewayState {
  readonly running: boolean;
  readonly mode: 'embedded' | 'stack' | 'remote' | null;
  readonly pid: number | null;
  readonly grpcAddress: string | null;
  readonly dashboardUrl: string | null;
  readonly services: readonly ServiceState[];
  /** A stack's own Postgres, NATS and Redis. */
  readonly servers: readonly ServiceState[];
  readonly version: string | null;
  readonly busyRuns: number | null;
  readonly suspendedRuns: number | null;
  readonly logPath: string | null;
  /** Why a gateway that should answer doesn't, or why the last one gave up. */
  readonly trouble: string | null;
}

export const NOT_RUNNING: GatewayState = {
  running: false,
  mode: null,
  pid: null,
  grpcAddress: null,
  dashboardUrl: null,
  services: [],
  servers: [],
  version: null,
  busyRuns: null,
  suspendedRuns: null,
  logPath: null,
  trouble: null,
};

const SERVERS = new Set(['postgres', 'nats', 'redis']);
const ANSWER_TIMEOUT_MS = 10_000;

/** Looks at the gateway, and starts nothing. */
export async function readGatewayState({ home, env }: Pick<Cli, 'home' | 'env'>): Promise<GatewayState> {
  const remote = remoteEndpoint(home, env);
  if (remote) {
    const answer = await askStatus(remote);
    return {
      ...NOT_RUNNING,
      ...answer,
      running: !answer.trouble,
      mode: 'remote',
      grpcAddress: remote.address,
    };
  }
  const record = readLiveRecord(home);
  if (!record) return { ...NOT_RUNNING, trouble: readStopNote(home) ?? null };
  const answer =
    record.phase === 'ready'
      ? await askStatus(endpointOf(record, home))
      : { trouble: `It is ${record.phase}.` };
  return {
    ...NOT_RUNNING,
    ...answer,
    ...processesOf(record, answer.services ?? []),
    running: true,
    mode: record.mode,
    pid: record.pid,
    grpcAddress: record.grpcAddress || null,
    logPath: record.mode === 'embedded' ? gatewayLogPath(home) : null,
  };
}

/** Of the gateway that commands would use, unless one would have to be started. */
export function runningEndpoint({ home, env }: Pick<Cli, 'home' | 'env'>): GatewayEndpoint | undefined {
  const record = readLiveRecord(home);
  return remoteEndpoint(home, env) ?? (record?.phase === 'ready' ? endpointOf(record, home) : undefined);
}

function endpointOf({ socket }: GatewayRecord, home: Cli['home']): GatewayEndpoint {
  return { address: `unix:${socket}`, token: readOwnerToken(home), local: false };
}

/** A host that isn't linked can't answer the roll call, so it would otherwise just be missing. */
export function lacksHost({ services }: GatewayState): boolean {
  return services.length > 0 && !services.some(({ name }) => name === 'workspace-host');
}

/** The record knows what should run, and the roll call what answers. */
function processesOf(
  record: GatewayRecord,
  answering: readonly ServiceState[],
): Pick<GatewayState, 'services' | 'servers'> {
  const recorded = record.services.filter(({ name }) => !SERVERS.has(name));
  const silent = recorded
    .filter(({ name, pid }) => !answering.some((service) => service.name === name && service.pid === pid))
    .map(({ name, pid }) => ({ name, pid, trouble: "It doesn't answer." }));
  const servers = record.services
    .filter(({ name }) => SERVERS.has(name))
    .map((server) => ({
      name: server.name,
      pid: server.pid,
      trouble: server.ready && isRunning(server) ? null : "It isn't ready.",
    }));
  return { services: [...answering, ...silent], servers };
}

/** One try, with a time limit, for a command that only looks. */
export async function callOnce<Result>(
  endpoint: GatewayEndpoint,
  call: (client: GatewayClient, options: { signal: AbortSignal }) => Promise<Result>,
): Promise<Result> {
  const client = connect(endpoint);
  const signal = AbortSignal.timeout(ANSWER_TIMEOUT_MS);
  try {
    return await call(client, { signal });
  } catch (error) {
    throw signal.aborted ? new Error(`It gave no answer in ${ANSWER_TIMEOUT_MS / 1000} s.`) : error;
  } finally {
    client.close();
  }
}

async function askStatus(endpoint: GatewayEndpoint): Promise<Partial<GatewayState>> {
  try {
    return stateIn(await callOnce(endpoint, ({ admin }, options) => admin.getStatus({}, options)), endpoint);
  } catch (error) {
    return { trouble: describeError(error) };
  }
}

function stateIn(status: GetStatusResponse, endpoint: GatewayEndpoint): Partial<GatewayState> {
  const { version, busyRuns, suspendedRuns, services } = status;
  const dashboardUrl = status.dashboardUrl
    ? dashboardUrlFromHere(status.dashboardUrl, endpoint).origin
    : null;
  const states = services.map(({ name, pid, trouble }) => ({ name, pid, trouble: trouble || null }));
  return { version, busyRuns, suspendedRuns, dashboardUrl, services: states };
}
