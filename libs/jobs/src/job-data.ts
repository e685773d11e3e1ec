import { type Codec, CoppiceError, type Problem, ProblemCode, toProblem } from '@coppice/protocol';
import { currentTraceparent, type Logger, traced, withTraceparent } from '@coppice/runtime';
import type { JobHandler, JobKind } from './jobs';

/** BullMQ stores JSON, so the messages are protobuf in base64. */
export interface JobData {
  readonly request: string;
  /** Unset for a scheduled job, which starts a trace of its own. */
  readonly traceparent?: string;
}

export type JobOutcome = { readonly result: string } | { readonly problem: Problem };

/** Long enough for a caller to read an outcome, and for latecomers to share it. */
export const KEEP_FINISHED = { age: 600, count: 1000 };

/** Never rejects. */
export type Perform = (data: JobData, closing: AbortSignal) => Promise<JobOutcome>;

const encode = <Message>(codec: Codec<Message>, message: Message): string =>
  Buffer.from(codec.encode(message).finish()).toString('base64');

const decode = <Message>(codec: Codec<Message>, text: string): Message =>
  codec.decode(Buffer.from(text, 'base64'));

export function scheduledJob<Request>(kind: JobKind<Request, unknown>, request: Request): JobData {
  return { request: encode(kind.request, request) };
}

export function requestedJob<Request>(kind: JobKind<Request, unknown>, request: Request): JobData {
  return { request: encode(kind.request, request), traceparent: currentTraceparent() };
}

export function resultOf<Result>(kind: JobKind<unknown, Result>, outcome: JobOutcome): Result {
  if ('problem' in outcome) throw CoppiceError.from(outcome.problem);
  return decode(kind.result, outcome.result);
}

export function isWorthKeeping(kind: JobKind<unknown, unknown>, outcome: JobOutcome): boolean {
  return 'result' in outcome && (kind.isWorthKeeping?.(resultOf(kind, outcome)) ?? true);
}

export function noWorker(kindName: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.UNAVAILABLE,
    `No worker takes ${kindName} jobs now. Start the ${kindName} service.`,
  );
}

export function performer<Request, Result>(
  kind: JobKind<Request, Result>,
  handle: JobHandler<Request, Result>,
  log: Logger,
): Perform {
  return async ({ request, traceparent }, closing) => {
    try {
      const result = await withTraceparent(traceparent, () =>
        traced(`job ${kind.name}`, { 'coppice.job': kind.name }, () =>
          handle(decode(kind.request, request), closing),
        ),
      );
      return { result: encode(kind.result, result) };
    } catch (err) {
      if (closing.aborted) {
        const message = `The ${kind.name} worker stopped before it finished. Try again.`;
        return { problem: toProblem(new CoppiceError(ProblemCode.UNAVAILABLE, message)) };
      }
      log[err instanceof CoppiceError ? 'warn' : 'error']({ err, job: kind.name }, 'A job failed');
      return { problem: toProblem(err) };
    }
  };
}
