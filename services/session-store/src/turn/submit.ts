// The start of a turn: a prompt is stored once under its id, and begins a run if the session is idle.
import {
  type AnswerPlanRequest,
  CoppiceError,
  type GetInputRequest,
  Input,
  InputState,
  type InputStatus,
  LIMITS,
  ProblemCode,
  Queue,
  required,
  type Session,
  SubmitInputRequest,
  type UserMessage,
} from '@coppice/protocol';
import { outcomeOf, titleOf } from '@coppice/thread';
import { changeSession, readCachedSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import { isOutage } from '../database/errors';
import { checkAttachments } from '../rows/blobs';
import { readOrCreateSession, type SessionRow } from '../rows/sessions';
import { digestOf, findInput, putInput, readInput, readWaiting, releaseQueues } from './inputs';
import { checkDailyCost } from './residents';
import { beginRunFromInputs, readAnswer, readRun } from './runs';
import { checkIdle, checkToolChange } from './settings';

export interface SubmitOptions {
  /** May add to the change, or throw to refuse the input. Neither counts for a retry of one that was accepted. */
  readonly onAdmit?: (change: SessionChange) => void;
  /** The same, once the input is part of the change. */
  readonly onAdmitted?: (change: SessionChange) => void;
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
  const readOrCreate =
    options.read ??
    (newSession &&
      (() =>
        readOrCreateSession(store, sessionId, {
          ...newSession,
          title: newSession.title || titleOf(message),
        })));

  const needsLookup = ({ session, basis }: SessionChange): boolean =>
    // A held input with this id would be delivered in place of the new one, and no insert would fail.
    (!session.activeRun && session.pendingInputs > 0) ||
    // The session that this was to create exists, as at each sync of an agent. A failed insert would fail its group.
    (readOrCreate !== undefined && basis.revision > 0);

  const submit = (hasFailed: boolean): Promise<InputStatus> =>
    changeSession(
      store,
      sessionId,
      async (change) => {
        const earlier =
          hasFailed || needsLookup(change) ? await findInput(store.sql, sessionId, submissionId) : undefined;
        if (earlier && !earlier.digest.equals(digestOf(message))) {
          const problem = `The submission id ${JSON.stringify(submissionId)} was already used for another message. Use a new one.`;
          throw new CoppiceError(ProblemCode.CONFLICT, problem);
        }
        if (earlier) return statusOf(change, earlier.input);
        options.onAdmit?.(change);
        const input = await admitInput(change, request, message);
        options.onAdmitted?.(change);
        return statusOf(change, input);
      },
      readOrCreate ?? (() => readCachedSession(store, sessionId)),
    );
  // Nearly every id is new, so the first try saves looking it up. A retry then fails, since the id is its row's key.
  return submit(false).catch((error: unknown) => {
    if (isOutage(error)) throw error;
    return submit(true);
  });
}

export async function admitInput(
  change: SessionChange,
  request: SubmitInputRequest,
  message: UserMessage,
  { waking = false } = {},
): Promise<Input> {
  const { session } = change;
  // An idle session delivers an input as it accepts this one. It has no limit, so that a full, held queue can be released.
  if (session.activeRun && session.pendingInputs >= LIMITS.waitingInputs) {
    const problem = `The session has ${LIMITS.waitingInputs} waiting inputs, which is the limit. Wait, or clear some.`;
    throw new CoppiceError(ProblemCode.LIMIT_EXCEEDED, problem);
  }
  checkToolChange(session, request.settings);
  checkDailyCost(change);
  await checkAttachments(change.sql, session, message.attachments);

  const { submissionId: id, queue, settings, maxSteps, maxCostUsd, unattended } = request;
  const input = {
    ...Input.create({ id, sessionId: session.id, queue, settings, maxSteps, maxCostUsd, unattended }),
    state: InputState.WAITING,
    submittedAt: change.now,
    author: change.person,
    waking,
    message,
  };

  releaseQueues(change);
  if (!session.activeRun) {
    const submitted = { input, queue, messageBytes: Buffer.byteLength(message.text) };
    const delivered = await beginRunFromInputs(change, [...(await readWaiting(change)), submitted]);
    const own = delivered.find((candidate) => candidate.id === id);
    if (own) return own;
  }
  return putInput(change, input, { message });
}

export function getInput(store: Store, { sessionId, submissionId }: GetInputRequest): Promise<InputStatus> {
  return changeSession(
    store,
    sessionId,
    async (change) => statusOf(change, await readInput(store.sql, sessionId, submissionId)),
    () => readCachedSession(store, sessionId),
  );
}

async function statusOf(change: SessionChange, input: Input): Promise<InputStatus> {
  const { session } = change;
  const run = input.runId ? await readRun(change, input.runId) : undefined;
  const answer = run ? await readAnswer(change.sql, run) : '';
  return { input, session, run, answer, outcome: outcomeOf({ input, run, session }) };
}

export function answerPlan(store: Store, request: AnswerPlanRequest): Promise<InputStatus> {
  const { sessionId, submissionId, maxCostUsd, unattended, approve, comment, planId } = request;
  const verdict = approve
    ? 'The plan is approved. Carry it out.'
    : "The plan isn't approved. Go on planning.";
  const input = SubmitInputRequest.create({
    ...{ sessionId, submissionId, maxCostUsd, unattended },
    queue: Queue.FOLLOW_UP,
    message: { text: `${verdict}\n\n${comment}`.trim() },
    settings: { planning: !approve },
  });
  const onAdmit = ({ session }: { session: Session }): void => {
    if (planId === 0 || session.branch?.planId !== planId || !session.selection?.planning)
      throw new CoppiceError(
        ProblemCode.CONFLICT,
        "That plan doesn't wait for an answer: the session has gone on.",
      );
    checkIdle(session, 'answer its plan');
  };
  return submitInput(store, input, { onAdmit });
}
