import { isDeepStrictEqual } from 'node:util';
import { type ChangeGoalRequest, CoppiceError, Goal, ProblemCode, type Session } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Store } from '../store';

export function changeGoal(store: Store, { sessionId, change: wanted }: ChangeGoalRequest): Promise<Session> {
  return changeSession(store, sessionId, (change) => {
    const before = change.session.goal ?? Goal.create();
    if (wanted?.$case === 'paused' && before.text === '')
      throw new CoppiceError(ProblemCode.CONFLICT, 'The session has no goal. Set one first.');
    const goal = wanted?.$case === 'paused' ? { ...before, paused: wanted.paused } : Goal.create(wanted);
    if (!isDeepStrictEqual(goal, before)) change.append({ $case: 'goal', goal });
    return change.session;
  });
}
