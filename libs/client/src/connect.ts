import {
  AdminServiceDefinition,
  BackupServiceDefinition,
  BlobServiceDefinition,
  errorOfCall,
  ExportServiceDefinition,
  ImportServiceDefinition,
  InputServiceDefinition,
  LIMITS,
  PredictionServiceDefinition,
  ProfileServiceDefinition,
  RunServiceDefinition,
  SearchServiceDefinition,
  SessionServiceDefinition,
  TokenServiceDefinition,
  TreeServiceDefinition,
  WatchServiceDefinition,
} from '@coppice/protocol';
import { Channel, ChannelCredentials, type ChannelOptions } from '@grpc/grpc-js';
import { type Client, type ClientMiddleware, createClientFactory, Metadata } from 'nice-grpc';
import type { GatewayEndpoint } from './launch';

/** The gateway's API over one connection. A failed call throws a CoppiceError, and is not repeated. */
export interface GatewayClient {
  readonly sessions: Client<SessionServiceDefinition>;
  readonly exports: Client<ExportServiceDefinition>;
  readonly imports: Client<ImportServiceDefinition>;
  readonly tree: Client<TreeServiceDefinition>;
  readonly search: Client<SearchServiceDefinition>;
  readonly inputs: Client<InputServiceDefinition>;
  readonly runs: Client<RunServiceDefinition>;
  readonly predictions: Client<PredictionServiceDefinition>;
  readonly watch: Client<WatchServiceDefinition>;
  readonly blobs: Client<BlobServiceDefinition>;
  readonly backups: Client<BackupServiceDefinition>;
  readonly admin: Client<AdminServiceDefinition>;
  readonly profiles: Client<ProfileServiceDefinition>;
  readonly tokens: Client<TokenServiceDefinition>;
  close(): void;
}

const CHANNEL_OPTIONS: ChannelOptions = {
  'grpc.max_receive_message_length': LIMITS.rpcMessageBytes,
  'grpc.max_send_message_length': LIMITS.rpcMessageBytes,
  // A call to a gateway that froze, or vanished without a word, would otherwise never end.
  'grpc.keepalive_time_ms': 10_000,
  'grpc.keepalive_timeout_ms': 20_000,
  'grpc.initial_reconnect_backoff_ms': 100,
  'grpc.max_reconnect_backoff_ms': 2_000,
  // A new client makes a new connection, and doesn't inherit the backoff of one that failed.
  'grpc.use_local_subchannel_pool': 1,
};

const ON_THIS_MACHINE = /^(unix:|(localhost|127(\.\d+){3}|\[::1\])(:\d+)?$)/i;

export function connect(endpoint: GatewayEndpoint): GatewayClient {
  const { address, tls } = endpoint;
  const credentials = tls ? ChannelCredentials.createSsl(tls.ca) : ChannelCredentials.createInsecure();
  const channel = new Channel(address, credentials, {
    ...CHANNEL_OPTIONS,
    'grpc.enable_http_proxy': ON_THIS_MACHINE.test(address) ? 0 : 1,
  });
  const factory = createClientFactory().use(withTokenAndProblems(endpoint));
  return {
    sessions: factory.create(SessionServiceDefinition, channel),
    exports: factory.create(ExportServiceDefinition, channel),
    imports: factory.create(ImportServiceDefinition, channel),
    tree: factory.create(TreeServiceDefinition, channel),
    search: factory.create(SearchServiceDefinition, channel),
    inputs: factory.create(InputServiceDefinition, channel),
    runs: factory.create(RunServiceDefinition, channel),
    predictions: factory.create(PredictionServiceDefinition, channel),
    watch: factory.create(WatchServiceDefinition, channel),
    blobs: factory.create(BlobServiceDefinition, channel),
    backups: factory.create(BackupServiceDefinition, channel),
    admin: factory.create(AdminServiceDefinition, channel),
    profiles: factory.create(ProfileServiceDefinition, channel),
    tokens: factory.create(TokenServiceDefinition, channel),
    close: () => channel.close(),
  };
}

function withTokenAndProblems({ address, token }: GatewayEndpoint): ClientMiddleware {
  return async function* (call, options) {
    let trailer: Metadata | undefined;
    try {
      return yield* call.next(call.request, {
        ...options,
        metadata: Metadata(options.metadata).set('authorization', `Bearer ${token}`),
        onTrailer(received: Metadata): void {
          trailer = received;
          options.onTrailer?.(received);
        },
      });
    } catch (error) {
      throw errorOfCall(error, trailer, `The gateway at ${address}`);
    }
  };
}
