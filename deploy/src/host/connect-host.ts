// `coppice host connect`: a personal host as a process.
import { setTimeout as sleep } from 'node:timers/promises';
import { securityOf } from '@coppice/client';
import { ensureGateway, type GatewayEndpoint } from '@coppice/client/launch';
import { type Environment, findHome, type Home } from '@coppice/profile/home';
import { readJoinedServer, readOwnHost } from '@coppice/profile/joined';
import { CoppiceError, isLoopbackAddress, ProblemCode } from '@coppice/protocol';
import { connectRemote, createLogger } from '@coppice/runtime';
import { PersonalHost, type PersonalHostOptions } from '@coppice/workspace-host';
import { HostRunningError } from '../home/home-in-use';
import { Lifetime } from '../lifetime';
import { parseHostArguments, USAGE } from './arguments';
import { type HostSetup, serveOwnHost } from './own-host';

const RETRY_PAUSE_MS = 1000;

/** Unlike the server's own host, it is far from its gateway, perhaps behind a proxy, and one of many. */
const DISTANT_CHANNEL = {
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 10_000,
  'grpc.max_reconnect_backoff_ms': 2000,
};

export async function connectHost(args: string[], env: Environment): Promise<void> {
  const parsed = parseHostArguments(args);
  if (parsed.kind === 'help') return console.log(USAGE);
  const home = findHome(env);
  const lifetime = new Lifetime(createLogger('host'));
  let revocation: Error | undefined;

  const start = (endpoint: GatewayEndpoint, setup: HostSetup): PersonalHost => {
    const gateway = dial(endpoint);
    const onRevoked = (error: Error): void => {
      revocation = error;
      lifetime.requestStop('its token no longer holds');
    };
    const host = new PersonalHost({ ...setup, gateway, home, env, onRevoked, log: lifetime.log });
    lifetime.onStop('the host', () => host.stop().finally(() => gateway.close()));
    return host;
  };

  await lifetime.run(async () => {
    const host =
      parsed.kind === 'own'
        ? await serveOwnHost({ home, env, lifetime, start })
        : start(await gatewayForNamedHost(parsed.name, home, env), {
            name: parsed.name,
            readPolicy: async () => parsed.policy,
          });
    // The command that started it in the background asks for itself.
    if (!process.send || parsed.kind === 'named') await announce(host, parsed.json, lifetime.signal);
  });
  if (revocation) throw revocation;
}

/** `join` leaves this machine's own host running, and a second of that name would wait for it for ever. */
async function gatewayForNamedHost(name: string, home: Home, env: Environment): Promise<GatewayEndpoint> {
  const endpoint = await ensureGateway({ home, env, profile: undefined });
  const joined = readJoinedServer(home);
  if (joined?.address === endpoint.address && joined.hostName === name && readOwnHost(home)?.isRunning)
    throw new HostRunningError();
  return endpoint;
}

function dial(endpoint: GatewayEndpoint): PersonalHostOptions['gateway'] {
  const { address, tls } = endpoint;
  const isNear = isLoopbackAddress(address);
  if (!tls && !isNear)
    throw new CoppiceError(
      ProblemCode.BAD_CONFIG,
      `Without TLS, anyone on the way to ${address} could run commands on this machine. Set gateway.tls on the server, and use https://${address}.`,
    );
  const { credentials, options } = securityOf(endpoint);
  const security = {
    credentials,
    options: { ...DISTANT_CHANNEL, ...options, 'grpc.enable_http_proxy': Number(!isNear) },
  };
  return connectRemote({ ...endpoint, security, peer: 'The gateway' });
}

/** Waits for a gateway that is down, and throws if one refuses the host. */
async function announce(host: PersonalHost, asJson: boolean, signal: AbortSignal): Promise<void> {
  let told = '';
  for (let trouble; !signal.aborted && (trouble = await host.ensureLinked(signal)); told = trouble) {
    if (trouble !== told) console.error(`Not connected yet, and trying again. ${trouble}`);
    await sleep(RETRY_PAUSE_MS);
  }
  if (signal.aborted) return;
  const { folders, people } = await host.readPolicy();
  const served = [host.person, ...people];
  console.log(
    asJson
      ? JSON.stringify({ name: host.hostName, online: true, folders, people: served })
      : `Connected as ${host.hostName}. It serves ${folders.join(', ') || 'no folder yet'} to ${served.join(', ')}. Ctrl+C stops it.`,
  );
}
