import { CoppiceError, toProblem } from '@coppice/protocol';
import { SpanKind } from '@opentelemetry/api';
import { type CallContext, ServerError } from 'nice-grpc';
import type { Logger } from '../logger';
import {
  currentTraceId,
  type OpenSpan,
  openSpan,
  runInSpan,
  SERVICE_ATTRIBUTE,
  streamInSpan,
} from '../tracing/spans';
import type { Handler, Method, SingleHandler, StreamHandler } from './methods';

/** Housekeeping, which would bury the turns in a trace viewer, and batches, whose calls have their own spans. */
const NEVER_TRACED = /^\/grpc\.|\/(RenewLeases|GetStatus|GetHostStatus|LinkHost|CountRuns|CallBatch)$/;
/** Calls between services belong to the trace of whatever caused them, and start none. */
const NEVER_A_ROOT = /^\/coppice\.v1\.(\w*Store|Workspace)Service\//;

/** For every transport: runs the handler in a span, and logs an unexpected error and throws it as INTERNAL. */
export function handleSingle(method: Method, handler: SingleHandler, log: Logger): SingleHandler {
  const open = spanOpener(method, log);
  const guarded: SingleHandler = async (request, context) => {
    try {
      return await handler(request, context);
    } catch (error) {
      throw expectedFailure(error, method, context, log);
    }
  };
  return (request, context) => {
    const span = open();
    return span ? runInSpan(span, () => guarded(request, context)) : guarded(request, context);
  };
}

export function handleStream(
  method: Method,
  handler: Handler<AsyncIterable<unknown> | Promise<AsyncIterable<unknown>>>,
  log: Logger,
): StreamHandler {
  const open = spanOpener(method, log);
  async function* guarded(request: unknown, context: CallContext): AsyncGenerator<unknown> {
    try {
      yield* await handler(request, context);
    } catch (error) {
      throw expectedFailure(error, method, context, log);
    }
  }
  return (request, context) => {
    const span = open();
    return span ? streamInSpan(span, guarded(request, context)) : guarded(request, context);
  };
}

function spanOpener({ path }: Method, log: Logger): () => OpenSpan | undefined {
  if (NEVER_TRACED.test(path)) return () => undefined;
  const name = path.slice(1);
  const attributes = { 'rpc.method': name, [SERVICE_ATTRIBUTE]: log.bindings().name as string | undefined };
  const mayBeRoot = !NEVER_A_ROOT.test(path);
  return () => (mayBeRoot || currentTraceId() ? openSpan(name, attributes, SpanKind.SERVER) : undefined);
}

function expectedFailure(error: unknown, { path }: Method, { signal }: CallContext, log: Logger): unknown {
  if (signal.aborted) return signal.reason;
  if (error instanceof CoppiceError || error instanceof ServerError) return error;
  log.error({ err: error, method: path }, 'A call failed unexpectedly');
  return CoppiceError.from(toProblem(error));
}
