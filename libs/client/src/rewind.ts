import {
  CoppiceError,
  ProblemCode,
  type RewindRequest,
  type RewindResponse,
  toProblem,
} from '@coppice/protocol';
import type { Link } from './link';

/**
 * Applies a rewind. With `keepSummary` the conversation has moved already, so a failure says what is half done, and
 * ends with `howToFinish`.
 */
export async function finishRewind(
  link: Link,
  request: Omit<RewindRequest, 'apply'>,
  howToFinish: string,
): Promise<RewindResponse> {
  try {
    return await link.call(({ rewinds }) => rewinds.rewind({ ...request, apply: true }));
  } catch (error) {
    if (!request.keepSummary) throw error;
    const problem = toProblem(error);
    const outcome =
      problem.code === ProblemCode.CONFLICT
        ? 'no file was put back, because other work reached the session first.'
        : `the files may not be back. ${problem.message}`;
    const message = `The conversation has moved, with its summary, but ${outcome} To finish once the session is idle, ${howToFinish}`;
    throw CoppiceError.from({ ...problem, message });
  }
}
