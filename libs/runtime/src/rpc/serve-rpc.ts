import { CoppiceError, LIMITS, ProblemCode } from '@coppice/protocol';
import { type CallContext, type ChannelOptions, createServer, type Server } from 'nice-grpc';
import type { Logger } from '../logger';
import { TRACEPARENT_HEADER, withTraceparent } from '../tracing/spans';
import { within } from '../within';
import type { Binding } from './connection';
import { handleSingle, handleStream } from './handling';
import { healthBinding } from './health';
import { listen, type TlsIdentity } from './listen';
import {
  type Handler,
  handlerOf,
  mapMethods,
  type Method,
  type SingleHandler,
  type StreamHandler,
} from './methods';
import { toStatus } from './problem-trailer';

/** A watch never ends by itself, so streams get only a moment. */
const STREAM_DRAIN_MS = 250;
const CALL_DRAIN_MS = 3000;

const OPTIONS: ChannelOptions = {
  'grpc.max_receive_message_length': LIMITS.rpcMessageBytes,
  'grpc.max_send_message_length': LIMITS.rpcMessageBytes,
  'grpc.keepalive_time_ms': 30_000,
  'grpc.keepalive_timeout_ms': 20_000,
  'grpc.enable_channelz': 0,
};

export interface RpcServerOptions {
  readonly bindings: readonly Binding[];
  /** `HOST:PORT`, where port 0 takes a free one, or `unix:PATH`. */
  readonly address: string;
  readonly tls?: TlsIdentity;
  /** Runs before every call, with the very context that the handler gets. It throws to refuse. */
  readonly authenticate: (context: CallContext) => Promise<void> | void;
  /** Decides what the health service reports. */
  readonly check: () => Promise<void>;
  readonly log: Logger;
}

export interface RpcServer {
  readonly address: string;
  /** Takes no more calls, lets those under way finish for a moment, and ends open streams as UNAVAILABLE. */
  stop(): Promise<void>;
}

/** Rejects with an AddressInUseError if something else has the address. */
export async function serveRpc(options: RpcServerOptions): Promise<RpcServer> {
  const server = createServer(OPTIONS);
  const openStreams = new Set<AbortController>();
  for (const binding of [...options.bindings, healthBinding(options.bindings, options.check)]) {
    const implementation = mapMethods(binding.definition, (method) =>
      method.responseStream
        ? serveStream(method, handlerOf(binding, method), options, openStreams)
        : serveSingle(method, handlerOf(binding, method), options),
    );
    server.add(binding.definition, implementation);
  }
  const address = await listen(server, options.address, options.tls);
  let stopped: Promise<void> | undefined;
  return { address, stop: () => (stopped ??= drain(server, openStreams)) };
}

function serveSingle(
  method: Method,
  handler: SingleHandler,
  { authenticate, log }: RpcServerOptions,
): SingleHandler {
  const authenticated: SingleHandler = async (request, context) => {
    await authenticate(context);
    return handler(request, context);
  };
  const handle = handleSingle(method, authenticated, log);
  return async (request, context) => {
    try {
      return await withTraceparent(context.metadata.get(TRACEPARENT_HEADER), () => handle(request, context));
    } catch (error) {
      throw toStatus(error, context);
    }
  };
}

function serveStream(
  method: Method,
  handler: StreamHandler,
  { authenticate, log }: RpcServerOptions,
  openStreams: Set<AbortController>,
): StreamHandler {
  const authenticated: Handler<Promise<AsyncIterable<unknown>>> = async (request, context) => {
    await authenticate(context);
    return handler(request, context);
  };
  const handle = handleStream(method, authenticated, log);
  return async function* (request, callContext) {
    const stream = new AbortController();
    const context = { ...callContext, signal: stream.signal };
    if (callContext.signal.aborted) return;
    callContext.signal.addEventListener('abort', () => stream.abort());
    openStreams.add(stream);
    try {
      yield* withTraceparent(context.metadata.get(TRACEPARENT_HEADER), () => handle(request, context));
      // A stream that was cut short must not look complete.
      stream.signal.throwIfAborted();
    } catch (error) {
      throw toStatus(error, context);
    } finally {
      openStreams.delete(stream);
    }
  };
}

async function drain(server: Server, openStreams: Set<AbortController>): Promise<void> {
  const endStreams = setTimeout(() => {
    const stopping = new CoppiceError(ProblemCode.UNAVAILABLE, 'The server is stopping. Try again.');
    for (const stream of openStreams) stream.abort(stopping);
  }, STREAM_DRAIN_MS);
  await within(CALL_DRAIN_MS, server.shutdown());
  clearTimeout(endStreams);
  server.forceShutdown();
}
