import { type History, withAgents } from '../history';
import { checkCalls } from './calls';
import type { Rule } from './finding';
import { checkInputs, checkRequests } from './inputs';
import { checkAgents, checkPredictions, checkSummaries } from './long-work';
import { checkReplies, checkRuns } from './runs';
import { checkWatchers } from './watchers';

export interface Violation {
  readonly rule: Rule;
  readonly detail: string;
  readonly sessionId?: string;
}

const SESSION_CHECKS = [
  checkInputs,
  checkRequests,
  checkCalls,
  checkRuns,
  checkReplies,
  checkSummaries,
  checkAgents,
  checkPredictions,
  checkWatchers,
];

/** Every broken promise that a history shows. */
export function checkHistory({ sessions, modelRefusals }: History): Violation[] {
  return [
    ...withAgents(sessions).flatMap((session) =>
      SESSION_CHECKS.flatMap((check) => [...check(session)]).map(([rule, detail]) => ({
        rule,
        detail,
        sessionId: session.sessionId,
      })),
    ),
    ...modelRefusals.map((detail) => ({ rule: 'model request invalid' as const, detail })),
  ];
}
