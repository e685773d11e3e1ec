import { constants } from 'node:os';
import { describeError, enumName, hasProblem, type Problem, ProblemCode, toProblem } from '@coppice/protocol';

export const EXIT = {
  completed: 0,
  accepted: 0,
  failed: 1,
  usage: 2,
  suspended: 3,
  interrupted: 4,
  cleared: 5,
  timeout: 6,
  noGateway: 7,
} as const;

/** The command line itself is wrong, and nothing was done. */
export class UsageError extends Error {}

export class SignalError extends Error {
  readonly exitCode: number;

  constructor(signal: NodeJS.Signals) {
    super(`Stopped by ${signal === 'SIGINT' ? 'Ctrl+C' : signal}.`);
    this.exitCode = 128 + constants.signals[signal];
  }
}

export interface ErrorJson {
  readonly code: string;
  readonly message: string;
  readonly retryable: boolean;
}

export function problemJson({ code, message, retryable }: Problem): ErrorJson {
  return { code: enumName(ProblemCode, code), message, retryable };
}

export function errorJson(error: unknown): ErrorJson {
  if (error instanceof UsageError) return { code: 'usage', message: describeError(error), retryable: false };
  if (error instanceof SignalError) return { code: 'signal', message: describeError(error), retryable: true };
  return problemJson(toProblem(error));
}

export function exitCodeOf(error: unknown): number {
  if (error instanceof UsageError) return EXIT.usage;
  if (error instanceof SignalError) return error.exitCode;
  return hasProblem(error, ProblemCode.UNAVAILABLE) ? EXIT.noGateway : EXIT.failed;
}
