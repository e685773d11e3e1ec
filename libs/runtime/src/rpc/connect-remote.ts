import {
  BatchStoreServiceDefinition,
  CoppiceError,
  errorOfCall,
  Problem,
  PROBLEM_TRAILER,
  ProblemCode,
} from '@coppice/protocol';
import {
  type CallOptions,
  type Client,
  type CompatServiceDefinition,
  createClient,
  Metadata,
} from 'nice-grpc';
import { HealthDefinition } from 'nice-grpc-server-health';
import { currentTraceparent, TRACEPARENT_HEADER } from '../tracing/spans';
import { CallBatcher } from './call-batcher';
import { type ChannelSecurity, openChannel } from './channel';
import type { Connection, Deadline } from './connection';
import { SERVING } from './health';
import { mapMethods, type Method } from './methods';
import { OutgoingCall, type OutgoingOptions } from './outgoing-call';

const UNARY_TIMEOUT_MS = 30_000;
const CHECK_TIMEOUT_MS = 3000;

export interface RemoteOptions {
  /** `unix:PATH`, or `HOST:PORT` with commas between several. Calls take turns over all that are up. */
  readonly address: string;
  readonly token: string;
  /** Unset for no TLS. */
  readonly security?: ChannelSecurity;
  /** What error messages call the other side. */
  readonly peer: string;
  /** The names of unary methods whose calls may go in batches. Of all metadata, these carry only the caller and the trace. */
  readonly batchedMethods?: readonly string[];
}

type Send<Response> = (request: unknown, options: CallOptions) => Response;

interface BegunCall {
  readonly call: OutgoingCall;
  readonly sendOptions: CallOptions;
  readonly explain: (error: unknown) => unknown;
}

/** Connects at the first call. A call that is cut off fails as UNAVAILABLE, and only its caller may repeat it. */
export function connectRemote({ address, token, security, peer, batchedMethods }: RemoteOptions): Connection {
  if (!/^[!-~]+$/.test(token.trim())) {
    throw new CoppiceError(
      ProblemCode.BAD_CONFIG,
      `The token for ${peer} must be printable ASCII with no spaces.`,
    );
  }
  const authorization = `Bearer ${token.trim()}`;
  const channel = openChannel(address, peer, security);
  let closed = false;

  function begin(method: Method, options: OutgoingOptions): BegunCall {
    if (closed) throw new CoppiceError(ProblemCode.UNAVAILABLE, `The connection to ${peer} is closed.`);
    const metadata = Metadata(options.metadata).set('authorization', authorization);
    const traceparent = currentTraceparent();
    if (traceparent) metadata.set(TRACEPARENT_HEADER, traceparent);
    const isUnary = !method.requestStream && !method.responseStream;
    const call = new OutgoingCall(
      peer,
      options.signal,
      options.timeoutMs ?? (isUnary ? UNARY_TIMEOUT_MS : Infinity),
    );
    let trailer: Metadata | undefined;
    const onTrailer = (received: Metadata): void => {
      trailer = received;
      options.onTrailer?.(received);
    };
    return {
      call,
      sendOptions: { metadata, signal: call.signal, onTrailer },
      explain: (error: unknown): unknown =>
        call.signal.aborted ? call.signal.reason : errorOfCall(error, trailer, peer),
    };
  }

  function callSingle(method: Method, send: Send<unknown>) {
    return async (request: unknown, options: OutgoingOptions = {}): Promise<unknown> => {
      const { call, sendOptions, explain } = begin(method, options);
      try {
        return await send(request, sendOptions);
      } catch (error) {
        throw explain(error);
      } finally {
        call.end();
      }
    };
  }

  function callBatched(method: Method, send: Send<unknown>) {
    const callAlone = callSingle(method, send);
    return async (request: unknown, { metadata, ...options }: OutgoingOptions = {}): Promise<unknown> => {
      const call = new OutgoingCall(peer, options.signal, options.timeoutMs ?? UNARY_TIMEOUT_MS);
      const { signal } = call;
      const sendAlone = (): Promise<unknown> => callAlone(request, { metadata, signal, timeoutMs: Infinity });
      try {
        return await batcher.send({ method, request, metadata, signal, sendAlone });
      } finally {
        call.end();
      }
    };
  }

  function callStream(method: Method, send: Send<unknown>) {
    return async function* (request: unknown, options: OutgoingOptions = {}): AsyncGenerator<unknown> {
      const { call, sendOptions, explain } = begin(method, options);
      try {
        yield* send(request, sendOptions) as AsyncIterable<unknown>;
      } catch (error) {
        throw explain(error);
      } finally {
        call.end();
      }
    };
  }

  function client<Definition extends CompatServiceDefinition>(
    definition: Definition,
  ): Client<Definition, Deadline> {
    const plain = createClient(definition, channel) as Record<string, unknown>;
    return mapMethods(definition, (method) => {
      const send = plain[method.key] as Send<unknown>;
      if (method.responseStream) return callStream(method, send);
      return (batchedMethods?.includes(method.key) ? callBatched : callSingle)(method, send);
    }) as Client<Definition, Deadline>;
  }

  const batcher = new CallBatcher(client(BatchStoreServiceDefinition));
  const health = client(HealthDefinition);
  return {
    client,
    async check() {
      let trouble: Uint8Array | undefined;
      const { status } = await health.check(
        { service: '' },
        { timeoutMs: CHECK_TIMEOUT_MS, onTrailer: (trailer) => (trouble = trailer.get(PROBLEM_TRAILER)) },
      );
      if (Number(status) === SERVING) return;
      const reason = trouble ? Problem.decode(trouble).message : 'it gave no reason';
      throw new CoppiceError(ProblemCode.UNAVAILABLE, `${peer} can't serve: ${reason}`);
    },
    close() {
      closed = true;
      channel.close();
    },
  };
}
