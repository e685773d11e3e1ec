import { ClientError, type Metadata, Status } from 'nice-grpc-common';
import { Problem, ProblemCode } from './generated';
import { CoppiceError } from './problem';

export const PROBLEM_TRAILER = 'coppice-problem-bin';

const STATUS_OF_PROBLEM = new Map<ProblemCode, Status>([
  [ProblemCode.INTERNAL, Status.INTERNAL],
  [ProblemCode.UNAVAILABLE, Status.UNAVAILABLE],
  [ProblemCode.UNAUTHENTICATED, Status.UNAUTHENTICATED],
  [ProblemCode.FORBIDDEN, Status.PERMISSION_DENIED],
  [ProblemCode.INVALID_ARGUMENT, Status.INVALID_ARGUMENT],
  [ProblemCode.AMBIGUOUS, Status.INVALID_ARGUMENT],
  [ProblemCode.NOT_FOUND, Status.NOT_FOUND],
  [ProblemCode.CONFLICT, Status.ABORTED],
  [ProblemCode.LEASE_LOST, Status.ABORTED],
  [ProblemCode.LIMIT_EXCEEDED, Status.RESOURCE_EXHAUSTED],
  [ProblemCode.STORAGE_FULL, Status.RESOURCE_EXHAUSTED],
]);

/** The gRPC status that goes with a problem, for clients that don't read the trailer. */
export function statusOf(code: ProblemCode): Status {
  return STATUS_OF_PROBLEM.get(code) ?? Status.FAILED_PRECONDITION;
}

/** Turns a failed call back into the error that the server threw, or names the transport's own failure. */
export function errorOfCall(error: unknown, trailer: Metadata | undefined, peer: string): unknown {
  if (!(error instanceof ClientError)) return error;
  const encoded = trailer?.get(PROBLEM_TRAILER);
  if (encoded) return CoppiceError.from(Problem.decode(encoded));
  if (error.code === Status.RESOURCE_EXHAUSTED) {
    return new CoppiceError(ProblemCode.LIMIT_EXCEEDED, error.details, { cause: error });
  }
  if (error.code === Status.UNIMPLEMENTED) {
    const message = `${peer} doesn't have ${error.path}. It may be an older version.`;
    return new CoppiceError(ProblemCode.INTERNAL, message, { cause: error });
  }
  if (error.code === Status.INTERNAL && /serializ|parsing error/.test(error.details)) {
    return new CoppiceError(ProblemCode.INTERNAL, `${error.path}: ${error.details}`, { cause: error });
  }
  // grpc-js adds this heading even with nothing under it.
  const details = error.details.replace(/ Resolution note: *$/, '');
  // Our servers always send the trailer, so the call was cut off and its outcome is unknown.
  return new CoppiceError(ProblemCode.UNAVAILABLE, `${peer} can't be reached: ${details}`, {
    cause: error,
  });
}
