import { describeError } from '@coppice/protocol';
import {
  type Attributes,
  type Context,
  context,
  createContextKey,
  isSpanContextValid,
  ROOT_CONTEXT,
  type Span,
  SpanKind,
  SpanStatusCode,
  trace,
  type Tracer,
} from '@opentelemetry/api';

/** Says which service a span belongs to, where several share a process. Spans below it inherit it. */
export const SERVICE_ATTRIBUTE = 'coppice.service';
/** The W3C header that carries a trace in gRPC metadata, NATS headers and jobs. */
export const TRACEPARENT_HEADER = 'traceparent';

const SERVICE_KEY = createContextKey(SERVICE_ATTRIBUTE);
const TRACEPARENT = /^00-([\da-f]{32})-([\da-f]{16})-([\da-f]{2})$/;

/** Unset while tracing is off, which makes everything here one comparison. */
let tracer: Tracer | undefined;

export function setTracer(next: Tracer | undefined): void {
  tracer = next;
}

/** Runs `work` in a span: a child of the current one, or else the root of a new trace. */
export function traced<Result>(
  name: string,
  attributes: Attributes,
  work: () => Promise<Result>,
): Promise<Result> {
  const opened = openSpan(name, attributes, SpanKind.INTERNAL);
  return opened ? runInSpan(opened, work) : work();
}

/** Named as OpenTelemetry's conventions for generative AI ask. */
export function tracedModelCall<Result>(modelId: string, work: () => Promise<Result>): Promise<Result> {
  return traced(`chat ${modelId}`, { 'gen_ai.request.model': modelId }, work);
}

/** The current span in a form that can be stored or sent. Empty outside a trace. */
export function currentTraceparent(): string {
  const span = tracer && trace.getSpanContext(context.active());
  if (!span || !isSpanContextValid(span)) return '';
  return `00-${span.traceId}-${span.spanId}-${span.traceFlags.toString(16).padStart(2, '0')}`;
}

export function currentTraceId(): string | undefined {
  return tracer && trace.getSpanContext(context.active())?.traceId;
}

/** Runs `work` under that span instead of the current one; under none if it is empty or malformed. */
export function withTraceparent<Result>(traceparent: string | undefined, work: () => Result): Result {
  if (!tracer) return work();
  const [, traceId, spanId, flags] = TRACEPARENT.exec(traceparent ?? '') ?? [];
  if (!traceId || !spanId || !flags) return context.with(ROOT_CONTEXT, work);
  const parent = { traceId, spanId, traceFlags: Number.parseInt(flags, 16), isRemote: true };
  return context.with(trace.setSpanContext(ROOT_CONTEXT, parent), work);
}

export interface OpenSpan {
  readonly span: Span;
  readonly scope: Context;
}

export function openSpan(name: string, attributes: Attributes, kind: SpanKind): OpenSpan | undefined {
  if (!tracer) return undefined;
  const parent = context.active();
  const service = attributes[SERVICE_ATTRIBUTE] ?? (parent.getValue(SERVICE_KEY) as string | undefined);
  const span = tracer.startSpan(name, { kind, attributes: { ...attributes, [SERVICE_ATTRIBUTE]: service } });
  return { span, scope: trace.setSpan(parent, span).setValue(SERVICE_KEY, service) };
}

export async function runInSpan<Result>(
  { span, scope }: OpenSpan,
  work: () => Promise<Result>,
): Promise<Result> {
  try {
    return await context.with(scope, work);
  } catch (error) {
    markFailed(span, error);
    throw error;
  } finally {
    span.end();
  }
}

/** A generator resumes in its reader's context, so each step has to be put back under the span. */
export async function* streamInSpan<Item>(
  { span, scope }: OpenSpan,
  items: AsyncGenerator<Item>,
): AsyncGenerator<Item> {
  const step = (): Promise<IteratorResult<Item>> => context.with(scope, () => items.next());
  try {
    for (let next = await step(); !next.done; next = await step()) yield next.value;
  } catch (error) {
    markFailed(span, error);
    throw error;
  } finally {
    span.end();
    await items.return(undefined);
  }
}

function markFailed(span: Span, error: unknown): void {
  const wasCancelled = (error as Error | undefined)?.name === 'AbortError';
  if (!wasCancelled) span.setStatus({ code: SpanStatusCode.ERROR, message: describeError(error) });
}
