import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { type CallContext, type Client, type CompatServiceDefinition, Metadata } from 'nice-grpc';
import type { Logger } from '../logger';
import { unlessAborted } from '../unless-aborted';
import type { Binding, Connection, Deadline } from './connection';
import { handleSingle, handleStream } from './handling';
import {
  handlerOf,
  mapMethods,
  type Method,
  methodsOf,
  type SingleHandler,
  type StreamHandler,
} from './methods';
import { OutgoingCall, type OutgoingOptions } from './outgoing-call';
import { EncodedResponse } from './relay';

type BeginCall = (options: OutgoingOptions) => OutgoingCall;

/**
 * Calls the implementations directly. Messages are copied and their defaults filled in, but `bytes` fields are
 * shared: don't write to one once it is sent. `log` is that of the service which is called.
 */
export function connectInProcess(bindings: readonly Binding[], log: Logger): Connection {
  const peer = String(log.bindings().name ?? 'The service');
  let closed = false;
  const ensureOpen = (): void => {
    if (closed) throw new CoppiceError(ProblemCode.UNAVAILABLE, `The connection to ${peer} is closed.`);
  };
  const begin: BeginCall = ({ signal, timeoutMs }) => {
    ensureOpen();
    return new OutgoingCall(peer, signal, timeoutMs);
  };
  const bindingByPath = new Map(
    bindings.flatMap((binding) => methodsOf(binding.definition).map(({ path }) => [path, binding] as const)),
  );
  const find = <Response>(method: Method): ((request: unknown, context: CallContext) => Response) => {
    const binding = bindingByPath.get(method.path);
    if (binding && method.key in binding.implementation) return handlerOf(binding, method);
    return () => {
      throw new CoppiceError(ProblemCode.INTERNAL, `${peer} doesn't have ${method.path}.`);
    };
  };

  return {
    client: <Definition extends CompatServiceDefinition>(definition: Definition) =>
      mapMethods(definition, (method) =>
        method.responseStream
          ? callStream(method, handleStream(method, find(method), log), begin)
          : callSingle(method, handleSingle(method, find(method), log), begin),
      ) as Client<Definition, Deadline>,
    check: async () => ensureOpen(),
    close() {
      closed = true;
    },
  };
}

function callSingle(method: Method, handler: SingleHandler, begin: BeginCall) {
  return async (request: unknown, options: OutgoingOptions = {}): Promise<unknown> => {
    const call = begin(options);
    const context = contextFor(call, options);
    try {
      const response = await unlessAborted(handler(copyRequest(method, request, call), context), call.signal);
      return copy(method.responseType, response);
    } finally {
      call.end();
    }
  };
}

function callStream(method: Method, handler: StreamHandler, begin: BeginCall) {
  return async function* (request: unknown, options: OutgoingOptions = {}): AsyncGenerator<unknown> {
    const call = begin(options);
    const context = contextFor(call, options);
    const responses = handler(copyRequest(method, request, call), context)[Symbol.asyncIterator]();
    try {
      for (;;) {
        call.signal.throwIfAborted();
        const next = await unlessAborted(responses.next(), call.signal);
        if (next.done) return;
        yield copy(method.responseType, next.value);
      }
    } finally {
      call.end();
      call.abort();
      // As over gRPC, a reader that leaves neither waits for the handler nor hears how it ended.
      responses.return?.().catch(() => {});
    }
  };
}

function contextFor({ signal }: OutgoingCall, { metadata = Metadata() }: OutgoingOptions): CallContext {
  return { metadata, signal, header: Metadata(), sendHeader() {}, trailer: Metadata(), peer: 'in-process' };
}

function copy(type: Method['requestType'], message: unknown): unknown {
  // A handler that relays has only the bytes.
  if (type && message instanceof EncodedResponse) return type.decode(message.bytes);
  return type?.fromPartial?.(message) ?? message;
}

function copyRequest(method: Method, request: unknown, call: OutgoingCall): unknown {
  return method.requestStream
    ? copyRequests(method, request as AsyncIterable<unknown>, call)
    : copy(method.requestType, request);
}

async function* copyRequests(
  method: Method,
  requests: AsyncIterable<unknown>,
  call: OutgoingCall,
): AsyncGenerator<unknown> {
  try {
    for await (const request of requests) {
      call.signal.throwIfAborted();
      yield copy(method.requestType, request);
    }
  } catch (error) {
    // The caller's own failure cancels the call, and is no bug of the handler's.
    call.abort(error);
  }
  call.signal.throwIfAborted();
}
