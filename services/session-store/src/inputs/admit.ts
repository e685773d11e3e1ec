import {
  CoppiceError,
  Input,
  InputState,
  type InputStatus,
  LIMITS,
  ProblemCode,
  required,
  type SubmitInputRequest,
  type UserMessage,
} from '@coppice/protocol';
import { titleOf } from '@coppice/thread';
import { checkAttachments } from '../blobs/attachments';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { readOrBegin } from '../sessions/create';
import { guessSession, type SessionRow } from '../sessions/read';
import { checkToolChange } from '../sessions/settings';
import type { Store } from '../store';
import { beginRunOn } from './deliver';
import { releaseQueues } from './hold';
import { digestOf, findInput, putInput, readWaiting } from './rows';
import { statusOf } from './status';

export interface SubmitOptions {
  /** May add to the change, or throw to refuse the input. Not called for a retry of one that was accepted. */
  readonly onAdmit?: (change: SessionChange) => void;
  /** In place of the request's `newSession`. */
  readonly read?: () => Promise<SessionRow>;
}

export function submitInput(
  store: Store,
  request: SubmitInputRequest,
  options: SubmitOptions = {},
): Promise<InputStatus> {
  const { sessionId, newSession, submissionId } = request;
  const message = required(request.message, 'message');
  const read =
    newSession &&
    (() => readOrBegin(store, sessionId, { ...newSession, title: newSession.title || titleOf(message) }));

  return changeSession(
    store,
    sessionId,
    async (change) => {
      const earlier =
        change.basis.revision === 0 ? undefined : await findInput(store.sql, sessionId, submissionId);
      if (earlier && !earlier.digest.equals(digestOf(message))) {
        const problem = `The submission id ${JSON.stringify(submissionId)} was already used for another message. Use a new one.`;
        throw new CoppiceError(ProblemCode.CONFLICT, problem);
      }
      if (!earlier) options.onAdmit?.(change);
      return statusOf(change, earlier?.input ?? (await admit(change, request, message)));
    },
    options.read ?? read ?? (() => guessSession(store, sessionId)),
  );
}

async function admit(
  change: SessionChange,
  request: SubmitInputRequest,
  message: UserMessage,
): Promise<Input> {
  const { session } = change;
  // An idle session takes one out as this one comes in, so a full, held queue can still be released.
  if (session.activeRun && session.pendingInputs >= LIMITS.waitingInputs) {
    const problem = `The session has ${LIMITS.waitingInputs} waiting inputs, which is the limit. Wait, or clear some.`;
    throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, problem);
  }
  checkToolChange(session, request.settings);
  await checkAttachments(change.sql, session, message.attachments);

  const { submissionId: id, queue, settings, maxSteps, maxCostUsd } = request;
  const input = {
    ...Input.create({ id, sessionId: session.id, queue, settings, maxSteps, maxCostUsd }),
    state: InputState.WAITING,
    submittedAt: change.now,
    message,
  };

  releaseQueues(change);
  if (!session.activeRun) {
    const newcomer = { input, queue, messageBytes: Buffer.byteLength(message.text) };
    const delivered = await beginRunOn(change, [...(await readWaiting(change)), newcomer]);
    const own = delivered.find((candidate) => candidate.id === id);
    if (own) return own;
  }
  return putInput(change, input, { message });
}
