import type { Bus } from '@coppice/bus';
import type { Jobs } from '@coppice/jobs';
import type { Home } from '@coppice/profile';
import {
  BackupStoreServiceDefinition,
  BlobServiceDefinition,
  Caller,
  CALLER_HEADER,
  ExportServiceDefinition,
  ImportServiceDefinition,
  InputServiceDefinition,
  required,
  RunServiceDefinition,
  SearchServiceDefinition,
  SessionServiceDefinition,
  StoreServiceDefinition,
  TokenServiceDefinition,
  TreeServiceDefinition,
} from '@coppice/protocol';
import {
  type Connection,
  type Logger,
  type RpcServer,
  serveRpc,
  type Service,
  type SessionEnvironments,
  type TlsIdentity,
} from '@coppice/runtime';
import { type CallContext, Metadata } from 'nice-grpc';
import { adminApi } from './api/admin-api';
import { backupApi } from './api/backup-api';
import { bindPublic, type OpenCall } from './api/bind-public';
import { blobApi } from './api/blob-api';
import { exportApi } from './api/export-api';
import { importApi } from './api/import-api';
import { inputApi } from './api/input-api';
import { predictionApi } from './api/prediction-api';
import { profileApi } from './api/profile-api';
import { reflectionBindings } from './api/reflection';
import { runApi } from './api/run-api';
import { searchApi } from './api/search-api';
import { sessionApi } from './api/session-api';
import { tokenApi } from './api/token-api';
import { treeApi } from './api/tree-api';
import { watchApi } from './api/watch-api';
import { authenticate, type Identity } from './auth/authenticate';
import { type Revocations, watchRevocations } from './auth/revocations';
import { sweepRestores } from './backup/settle';
import type { Gateway } from './gateway';

const PUBLIC_APIS = [
  sessionApi,
  treeApi,
  searchApi,
  inputApi,
  runApi,
  predictionApi,
  watchApi,
  blobApi,
  exportApi,
  importApi,
  backupApi,
  adminApi,
  profileApi,
  tokenApi,
];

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
  readonly listeners: readonly Listener[];
  readonly environments: SessionEnvironments;
  readonly log: Logger;
}

export async function startGateway(options: GatewayOptions): Promise<Service & { addresses: string[] }> {
  const { store, bus, jobs, home, environments, log } = options;
  const gateway: Gateway = {
    sessions: store.client(SessionServiceDefinition),
    exports: store.client(ExportServiceDefinition),
    imports: store.client(ImportServiceDefinition),
    tree: store.client(TreeServiceDefinition),
    search: store.client(SearchServiceDefinition),
    inputs: store.client(InputServiceDefinition),
    runs: store.client(RunServiceDefinition),
    blobs: store.client(BlobServiceDefinition),
    backups: store.client(BackupStoreServiceDefinition),
    tokens: store.client(TokenServiceDefinition),
    store: store.client(StoreServiceDefinition),
    bus,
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
  const servers: RpcServer[] = [];
  const stop = async (): Promise<void> => {
    await Promise.all(servers.map((server) => server.stop()));
    await Promise.all([revocations.stop(), restores.stop()]);
  };

  try {
    for (const listener of options.listeners)
      servers.push(await listen(gateway, listener, options.ownerToken, revocations, check));
  } catch (error) {
    await stop();
    throw error;
  }
  return { addresses: servers.map(({ address }) => address), check, stop };
}

function listen(
  gateway: Gateway,
  { address, tls, local }: Listener,
  ownerToken: string,
  revocations: Revocations,
  check: () => Promise<void>,
): Promise<RpcServer> {
  const identities = new WeakMap<CallContext, Identity>();
  const openCall = (context: CallContext): OpenCall => {
    const { caller, sha256 } = required(identities.get(context), 'the caller');
    const tracked = sha256 ? revocations.track(sha256, context.signal) : undefined;
    const { signal } = tracked ?? context;
    const metadata = Metadata({ [CALLER_HEADER]: Caller.encode(caller).finish() });
    const call = { ...gateway, caller, isLocal: local, signal, asCaller: { metadata, signal } };
    return { call, end: () => tracked?.end() };
  };
  return serveRpc({
    bindings: [
      ...PUBLIC_APIS.map((api) => bindPublic(api, openCall)),
      ...reflectionBindings(PUBLIC_APIS.map(({ definition }) => definition.fullName)),
    ],
    async authenticate(context) {
      identities.set(context, await authenticate(context, ownerToken, gateway.store));
    },
    address,
    tls,
    check,
    log: gateway.log,
  });
}
