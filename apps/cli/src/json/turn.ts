import { type ErrorJson, errorJson, EXIT, exitCodeOf, SignalError } from '../failure';
import { usageJson } from './messages';

export type TurnOutcome = Exclude<keyof typeof EXIT, 'usage' | 'noGateway'> | 'detached';

/** What `chat` prints, and so does every command that follows a run. Each key is always there. */
export interface TurnJson {
  readonly sessionId: string | null;
  readonly submissionId: string | null;
  readonly executionId: string | null;
  readonly runId: string | null;
  /** Null where nothing was tried, or the gateway was lost before it could tell. */
  readonly outcome: TurnOutcome | null;
  readonly answer: string | null;
  /** The plan that the run proposed. */
  readonly plan: string | null;
  readonly error: ErrorJson | null;
  readonly question: object | null;
  /** What an unattended run would have asked, and how many more than the list holds. */
  readonly unanswered: object[];
  readonly unansweredLeftOut: number;
  /** Whether `--abort-on-exit` stopped the run or took the input back. */
  readonly aborted: boolean;
  readonly usage: object;
}

/** For a turn that ended before the gateway accepted it. */
export function refusalJson(error: unknown): TurnJson {
  const wasRefused = exitCodeOf(error) === EXIT.failed;
  const outcome = error instanceof SignalError ? 'detached' : wasRefused ? 'failed' : null;
  return { ...noTurnJson(), outcome, error: errorJson(error) };
}

export function noTurnJson(): TurnJson {
  return {
    sessionId: null,
    submissionId: null,
    executionId: null,
    runId: null,
    outcome: null,
    answer: null,
    plan: null,
    error: null,
    question: null,
    unanswered: [],
    unansweredLeftOut: 0,
    aborted: false,
    usage: usageJson(undefined),
  };
}
