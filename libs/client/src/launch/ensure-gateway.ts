import { setTimeout as sleep } from 'node:timers/promises';
import {
  gatewayLogPath,
  type GatewayRecord,
  installedBuild,
  isNewerBuild,
  isRunning,
  readLiveRecord,
  readStopNote,
} from '@coppice/profile/gateway-record';
import { type Environment, findHome, type Home, isMovable } from '@coppice/profile/home';
import { readOwnerToken } from '@coppice/profile/secrets';
import { describeError, hasProblem, ProblemCode } from '@coppice/protocol';
import type { OwnHost } from '../own-host';
import { chosenServer, type GatewayEndpoint, namedToken, remoteEndpoint, unavailable } from './endpoint';
import { type BackgroundStart, startEmbedded } from './start-background';
import { stopProcess } from './stop-gateway';

export interface LaunchOptions {
  readonly home: Home;
  readonly env: Environment;
  /**
   * If the process has to be started, `env` serves only this profile's sessions in the current project.
   * Undefined has it serve all, as under `coppice serve`.
   */
  readonly profile: string | undefined;
  /** Gets whole sentences for the user, and only when there is something to wait for. */
  readonly onProgress?: (message: string) => void;
}

const POLL_MS = 25;
/** Long enough for a first start, or a database's recovery, on a slow and loaded machine. */
const START_TIMEOUT_MS = 180_000;

/** The embedded process or the stack that serves this home now. */
export function findGateway(home: Home): GatewayRecord | undefined {
  const record = readLiveRecord(home);
  return record?.phase === 'ready' ? record : undefined;
}

/** The gateway that the environment names, or the joined server; else the one that serves the home, which is started if need be. */
export async function ensureGateway(options: LaunchOptions): Promise<GatewayEndpoint> {
  try {
    const remote = remoteEndpoint(options.home, options.env);
    if (remote) return { ...remote, ownHost: await ownHostFor(options, remote) };
    const endpoint = await ensureInHome(options);
    return { ...endpoint, token: namedToken(options.env) ?? endpoint.token };
  } catch (error) {
    throw hasProblem(error, ProblemCode.UNAVAILABLE) ? error : unavailable(describeError(error), error);
  }
}

/** Another token may be another person's, whose sessions this machine doesn't serve. */
async function ownHostFor(options: LaunchOptions, { token }: GatewayEndpoint): Promise<OwnHost | undefined> {
  const server = chosenServer(options.home, options.env);
  if (!server?.hostName || server.token !== token) return undefined;
  return new (await import('./background-host')).BackgroundHost(options, server);
}

async function ensureInHome(options: LaunchOptions): Promise<GatewayEndpoint> {
  const record = findGateway(options.home);
  const endpoint = record && endpointOf(options.home, record);
  if (!endpoint) return waitForGateway(options);
  const isReplaceable = record.mode === 'embedded' && !record.hosted;
  if (!isReplaceable || !isNewerBuild(installedBuild(), record.build)) return endpoint;

  const { isIdle } = await import('./is-idle');
  if (await isIdle(endpoint)) {
    options.onProgress?.('Replacing the background process, which is from an older build.');
    await stopProcess(record);
  } else {
    options.onProgress?.(
      'The background process is from an older build, and is replaced once its runs and background commands have ended. `coppice gateway stop` does that now.',
    );
  }
  // Even if it is busy, another command may have found it idle a moment ago.
  return waitForGateway(options);
}

export function endpointOf(home: Home, record: GatewayRecord): GatewayEndpoint | undefined {
  const gateway = record.services.find((service) => service.socket && service.ready && isRunning(service));
  if (record.phase !== 'ready' || !gateway) return undefined;
  return {
    address: `unix:${gateway.socket}`,
    token: readOwnerToken(home),
    local: record.mode === 'embedded',
  };
}

/** Commands that race may each start a process. The home's lock lets one live, and all follow its record. */
async function waitForGateway({ home, env, profile, onProgress }: LaunchOptions): Promise<GatewayEndpoint> {
  const told = new Set<string>();
  const tell = (message: string): void => {
    if (!told.has(message)) onProgress?.(message);
    told.add(message);
  };
  let start: BackgroundStart | undefined;
  let record: GatewayRecord | undefined;
  let isRestart = false;
  try {
    // Counted in polls, so that a laptop's sleep doesn't use the time up.
    for (let waitedMs = 0; waitedMs < START_TIMEOUT_MS; waitedMs += POLL_MS) {
      if (isMovable(home, env)) home = findHome(env);
      record = readLiveRecord(home);
      const endpoint = record && endpointOf(home, record);
      // The notices of a stack that was ready before are long out of date.
      isRestart ||= record?.phase === 'ready' && !endpoint;
      const watchedItStart = waitedMs > 0 && record?.phase !== 'stopping' && !isRestart;
      if (watchedItStart) record?.notices.forEach(tell);
      if (endpoint) return endpoint;
      if (start?.failure) throw unavailable(`Coppice can't start. ${start.failure}`);
      if (record?.phase === 'ready') tell("Waiting for the stack's gateway, which is being restarted.");
      if (!record && (!start || start.gaveWay)) {
        const stopNote = readStopNote(home);
        if (stopNote) tell(stopNote);
        start = startEmbedded(home, env, profile);
      }
      await (start ? start.pause(POLL_MS) : sleep(POLL_MS));
    }
  } finally {
    start?.detach();
  }
  const output = record?.mode === 'stack' ? "the stack's output" : gatewayLogPath(home);
  throw unavailable(
    `The gateway wasn't ready after ${START_TIMEOUT_MS / 1000} s. See ${output}; \`coppice gateway stop\` ends it.`,
  );
}
