import { openQuestion, readStatus, waitForOutcome } from '@coppice/client';
import { enumName, Input, type InputStatus, Outcome, type Run } from '@coppice/protocol';
import { hasEnded } from '@coppice/thread';
import type { Connection } from './connection';
import type { Result, Submission, Work } from './surface';

export function submissionOf(connection: Connection, sessionId: string, id: string): Submission {
  return { id, ...workOf(connection, Input.create({ sessionId, id })) };
}

export function workOfRun(connection: Connection, { sessionId, id: runId }: Run): Work {
  return workOf(connection, Input.create({ sessionId, runId }));
}

function workOf(connection: Connection, input: Input): Work {
  return {
    async result(options) {
      const { link } = connection;
      const { signal, end } = connection.beginWait(options?.signal);
      try {
        return resultOf(await waitForOutcome(link, await readStatus(link, input, signal), signal));
      } catch (error) {
        signal.throwIfAborted();
        throw error;
      } finally {
        end();
      }
    },
  };
}

function resultOf(status: InputStatus): Result {
  const { outcome, run, answer } = status;
  return {
    outcome: enumName(Outcome, outcome) as Result['outcome'],
    answer: run && hasEnded(run) ? answer : '',
    question: openQuestion(status),
    problem: run?.problem,
    run,
  };
}
