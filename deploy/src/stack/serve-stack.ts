import { join } from 'node:path';
import { releaseReserveIfFull } from '@coppice/profile/disk-reserve';
import type { RecordedService } from '@coppice/profile/gateway-record';
import { type Environment, findHome, type Home } from '@coppice/profile/home';
import { ensureOwnerToken, ensureSecret } from '@coppice/profile/secrets';
import { required } from '@coppice/protocol';
import { createLogger } from '@coppice/runtime';
import { ensureServers, type ServerName } from '@coppice/servers';
import { loadGatewayConfig } from '../gateway-config';
import { type ClaimedHome, claimHome } from '../home/claim-home';
import { modeDir } from '../home/data-dirs';
import { keepReserve, usingReserveText } from '../home/reserve';
import type { Scale } from '../invocation';
import { KeptPorts } from '../kept-ports';
import { Lifetime } from '../lifetime';
import { launchServer } from './launch-server';
import { launchService } from './launch-service';
import { planServices, secretPath } from './service-plan';
import { type Child, supervise } from './supervise';

type Listing = Pick<RecordedService, 'name' | 'socket' | 'grpcAddress'>;

interface Stack {
  readonly home: Home;
  readonly claimed: ClaimedHome;
  readonly lifetime: Lifetime;
  readonly ports: KeptPorts;
  /** Each process has its place here for good, so that a restart keeps its index in the record. */
  readonly processes: (RecordedService | undefined)[];
}

/** Runs Postgres, NATS, Redis and each service as a process, and starts again any that dies. */
export async function serveStack(env: Environment, scale: Scale): Promise<void> {
  const home = findHome(env);
  const tookReserve = releaseReserveIfFull(home);
  const lifetime = new Lifetime(createLogger('stack'));
  await lifetime.run(async () => {
    const claimed = await claimHome(home, 'stack', lifetime);
    claimed.announce('The stack is starting.');
    if (tookReserve) claimed.announce(usingReserveText(home));
    const gateway = await loadGatewayConfig(home);
    await ensureServers({ onProgress: claimed.announce });
    ensureOwnerToken(home);
    ensureSecret(secretPath(home, 'session-store'));
    ensureSecret(secretPath(home, 'workspace-host'));

    const ports = new KeptPorts(join(modeDir(home, 'stack'), 'ports.json'));
    const stack: Stack = { home, claimed, lifetime, ports, processes: [] };
    const serverUrls = {
      postgres: await keepServer(stack, 'postgres'),
      nats: await keepServer(stack, 'nats'),
      redis: await keepServer(stack, 'redis'),
    };
    const preferredPorts: Record<string, number> = {
      gateway: gateway.port,
      dashboard: gateway.dashboardPort,
    };
    const services = await planServices({
      home,
      scale,
      env,
      serverUrls,
      socket: claimed.socket,
      gatewayHost: gateway.host,
      portOf: (instance, host) => ports.choose(instance, host, preferredPorts[instance]),
    });
    // All at once, since each waits for what it needs.
    await Promise.all(
      services.map((service) => {
        const { COPPICE_SOCKET: socket, COPPICE_LISTEN: grpcAddress } = service.settings;
        return keep(stack, { name: service.name, socket, grpcAddress }, () => launchService(service, env));
      }),
    );
    await keepReserve(home, lifetime);

    const grpcAddress = services.find(({ name }) => name === 'gateway')?.settings.COPPICE_LISTEN;
    claimed.updateRecord({
      phase: 'ready',
      grpcAddress: required(grpcAddress, 'a gateway'),
      tls: !!gateway.tls,
    });
    console.log(`The stack is ready, with its gateway on ${grpcAddress}.`);
    console.log(`Commands with COPPICE_HOME=${home.dataDir} use it. Ctrl+C stops it.`);
  });
}

/** Resolves with the server's URL once it is up. */
async function keepServer(stack: Stack, name: ServerName): Promise<string> {
  const options = {
    dir: join(modeDir(stack.home, 'stack'), name),
    port: await stack.ports.choose(name, '127.0.0.1'),
    onProgress: stack.claimed.announce,
  };
  let url = '';
  await keep(stack, { name }, async () => {
    const server = await launchServer(name, options, stack.lifetime.log);
    url = server.url;
    return server;
  });
  return url;
}

function keep(
  { claimed, lifetime, processes }: Stack,
  listing: Listing,
  launch: () => Promise<Child> | Child,
): Promise<void> {
  const place = processes.push(undefined) - 1;
  return supervise({
    name: listing.name,
    launch,
    lifetime,
    onChange(state) {
      processes[place] = { ...listing, ...state };
      claimed.updateRecord({ services: processes.filter((entry) => entry !== undefined) });
    },
  });
}
