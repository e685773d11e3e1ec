import type { GetInputRequest, Input, InputStatus } from '@coppice/protocol';
import { outcomeOf } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { readAnswer, readRun } from '../runs/read';
import { guessSession } from '../sessions/read';
import type { Store } from '../store';
import { readInput } from './rows';

export function getInput(store: Store, { sessionId, submissionId }: GetInputRequest): Promise<InputStatus> {
  return changeSession(
    store,
    sessionId,
    async (change) => statusOf(change, await readInput(store.sql, sessionId, submissionId)),
    () => guessSession(store, sessionId),
  );
}

export async function statusOf(change: SessionChange, input: Input): Promise<InputStatus> {
  const { session } = change;
  const run = input.runId ? await readRun(change, input.runId) : undefined;
  const answer = run ? await readAnswer(change.sql, run) : '';
  return { input, session, run, answer, outcome: outcomeOf({ input, run, session }) };
}
