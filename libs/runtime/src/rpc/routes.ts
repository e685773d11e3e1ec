import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import type { CallContext } from 'nice-grpc';
import type { Logger } from '../logger';
import type { Binding } from './connection';
import { handleSingle, handleStream } from './handling';
import { encodeAs, handlerOf, type Method, methodsOf } from './methods';

/** Any kind of method, as encoded messages in and out. */
export type Route = (requests: AsyncIterable<Uint8Array>, context: CallContext) => AsyncIterable<Uint8Array>;

/** Each method by its path, for a transport other than gRPC's own. */
export function routesOf(bindings: readonly Binding[], log: Logger): Map<string, Route> {
  return new Map(
    bindings.flatMap((binding) =>
      methodsOf(binding.definition).map((method) => [method.path, routeTo(binding, method, log)] as const),
    ),
  );
}

function routeTo(binding: Binding, method: Method, log: Logger): Route {
  const handle = method.responseStream
    ? handleStream(method, handlerOf(binding, method), log)
    : handleSingle(method, handlerOf(binding, method), log);
  return async function* (encoded, context) {
    const requests = decodeEach(method, encoded);
    const result = handle(method.requestStream ? requests : await firstOf(requests), context);
    for await (const response of result instanceof Promise ? [result] : result)
      yield encodeAs(method.responseType, response);
  };
}

async function* decodeEach(
  { requestType, path }: Method,
  encoded: AsyncIterable<Uint8Array>,
): AsyncGenerator {
  for await (const bytes of encoded) {
    let request: unknown;
    try {
      request = requestType?.decode(bytes);
    } catch (error) {
      throw new CoppiceError(
        ProblemCode.INVALID_ARGUMENT,
        `That is no request for ${path}: ${describeError(error)}`,
      );
    }
    yield request;
  }
}

async function firstOf(requests: AsyncIterable<unknown>): Promise<unknown> {
  for await (const request of requests) return request;
  throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, 'The call ended without a request.');
}
