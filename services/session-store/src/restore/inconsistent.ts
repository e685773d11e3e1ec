import { CoppiceError, ProblemCode } from '@coppice/protocol';

export function inconsistent(detail: string): CoppiceError {
  return new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `The backup contradicts itself: ${detail}. Nothing was changed.`,
  );
}
