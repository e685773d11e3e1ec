import { CoppiceError, Problem, PROBLEM_TRAILER, statusOf, toProblem } from '@coppice/protocol';
import { type CallContext, ServerError } from 'nice-grpc';

// Many clients refuse trailers over 8 KB. Base64 makes the problem a third longer, and percent-encoding can
// make the status text three times as long.
const MAX_PROBLEM_BYTES = 4000;
const MAX_STATUS_TEXT_BYTES = 700;

export function setProblemTrailer({ trailer }: CallContext, error: unknown): void {
  const problem = toProblem(error);
  trailer.set(
    PROBLEM_TRAILER,
    Problem.encode({ ...problem, message: shorten(problem.message, MAX_PROBLEM_BYTES) }).finish(),
  );
}

/** Puts a CoppiceError in the call's trailer, and returns what to throw for nice-grpc to end the call with. */
export function toStatus(error: unknown, context: CallContext): unknown {
  if (!(error instanceof CoppiceError)) return error;
  setProblemTrailer(context, error);
  return new ServerError(statusOf(error.code), shorten(error.message, MAX_STATUS_TEXT_BYTES));
}

/** Also makes the text well formed: percent-encoding throws on a lone surrogate. */
function shorten(text: string, maxBytes: number): string {
  const bytes = Buffer.from(text);
  const kept = new TextDecoder().decode(bytes.subarray(0, maxBytes), { stream: true });
  return bytes.length > maxBytes ? `${kept}…` : kept;
}
