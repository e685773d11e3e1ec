import { randomUUID } from 'node:crypto';
import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile';
import { JoinServiceDefinition } from '@coppice/protocol';
import {
  bearerToken,
  type Connection,
  type Logger,
  type RpcServer,
  serveRpc,
  type Service,
  type SessionEnvironments,
  type TlsIdentity,
} from '@coppice/runtime';
import { bindPublic } from './api/bind-public';
import { BROWSER_APIS, PUBLIC_APIS } from './api/public-apis';
import { reflectionBindings } from './api/reflection';
import { authenticate } from './auth/authenticate';
import { trackCallers } from './auth/callers';
import { isInvited, joinBinding } from './auth/invitations';
import { type Revocations, watchRevocations } from './auth/revocations';
import { SignIns } from './auth/sign-ins';
import { sweepRestores } from './backup/settle';
import type { TcpListener, Gateway } from './gateway';
import { holdChannels } from './hold-channels';
import { hostLinkBinding, isHost } from './host-link';
import { takeTicks } from './sessions/take-ticks';
import { storeClients } from './store-clients';
import { Positions } from './watch/positions';
import { serveWeb } from './web/serve-web';
import { dashboardUrlOf, type WebListener } from './web/site';

export type { WebListener };

export interface Listener {
  readonly address: string;
  readonly tls?: TlsIdentity;
  /** The Unix socket in the home, where a caller's environment is heeded. */
  readonly local: boolean;
}

export interface GatewayOptions {
  readonly store: Connection;
  readonly bus: Bus;
  readonly jobs: Jobs;
  readonly home: Home;
  readonly ownerToken: string;
  /** Without one, only personal hosts can link here. */
  readonly hostToken?: string | undefined;
  readonly listeners: readonly Listener[];
  /** Where to serve the dashboard, if at all. */
  readonly web?: WebListener;
  readonly environments: SessionEnvironments;
  /** As in the embedded process. It then takes its channels up at once after a crash. */
  readonly isOnlyGateway?: boolean;
  readonly log: Logger;
}

export async function startGateway(options: GatewayOptions): Promise<Service & { addresses: string[] }> {
  const { store, bus, jobs, home, environments, log, web } = options;
  const clients = storeClients(store);
  let tcpListener: TcpListener | undefined;
  const gateway: Gateway = {
    ...clients,
    signIns: new SignIns(clients.store, options.ownerToken),
    positions: new Positions(clients.store),
    dashboardUrl: web ? dashboardUrlOf(web) : '',
    bus,
    tcpListener: () => tcpListener,
    jobs,
    home,
    environments,
    log,
  };
  const check = async (): Promise<void> => {
    await Promise.all([store.check(), bus.check()]);
  };
  const revocations = await watchRevocations(gateway);
  const restores = await sweepRestores(gateway);
  const ticks = await takeTicks(gateway);
  const channels = await holdChannels(
    gateway,
    BROWSER_APIS,
    options.isOnlyGateway ? 'the only one' : randomUUID(),
  );
  const servers: RpcServer[] = [];
  let dashboard: Pick<Service, 'stop'> | undefined;
  const stop = async (): Promise<void> => {
    await Promise.all([channels.stop(), dashboard?.stop(), ...servers.map((server) => server.stop())]);
    await Promise.all([revocations.stop(), restores.stop(), ticks.close()]);
  };

  try {
    if (web) {
      const { admit, openCall } = trackCallers(gateway, revocations, false);
      const bindings = BROWSER_APIS.map((api) => bindPublic(api, openCall));
      dashboard = await serveWeb({ listener: web, bindings, admit, signIns: gateway.signIns, log });
    }
    for (const listener of options.listeners) {
      const server = await listen(gateway, listener, options, revocations, check);
      servers.push(server);
      if (!server.address.startsWith('unix:')) tcpListener ??= { address: server.address, tls: listener.tls };
    }
  } catch (error) {
    await stop();
    throw error;
  }
  return { addresses: servers.map(({ address }) => address), check, stop };
}

function listen(
  gateway: Gateway,
  { address, tls, local }: Listener,
  { ownerToken, hostToken }: GatewayOptions,
  revocations: Revocations,
  check: () => Promise<void>,
): Promise<RpcServer> {
  const { admit, openCall } = trackCallers(gateway, revocations, local);
  return serveRpc({
    bindings: [
      ...PUBLIC_APIS.map((api) => bindPublic(api, openCall)),
      hostLinkBinding(gateway, hostToken, openCall),
      joinBinding(gateway),
      ...reflectionBindings([
        ...PUBLIC_APIS.map(({ definition }) => definition.fullName),
        JoinServiceDefinition.fullName,
      ]),
    ],
    async authenticate(context) {
      // Neither is admitted as a caller, so every public method refuses them.
      if (isHost(context, hostToken) || (await isInvited(gateway, context))) return;
      admit(
        context,
        await authenticate(bearerToken(context.metadata), ownerToken, gateway.store, context.signal),
      );
    },
    address,
    tls,
    check,
    log: gateway.log,
  });
}
