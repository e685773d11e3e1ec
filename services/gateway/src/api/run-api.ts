import { randomUUID } from 'node:crypto';
import { saveApprovalRules } from '@coppice/profile';
import {
  type AbortRunRequest,
  type AbortRunResponse,
  type Answer,
  type AnswerQuestionRequest,
  type AnswerQuestionResponse,
  ApprovalScope,
  CoppiceError,
  describeError,
  ProblemCode,
  required,
  RunServiceDefinition,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { hasEnded, projectOfSession } from '@coppice/thread';
import type { Call } from '../gateway';
import { prepareSummary, sendPrompt } from '../sessions/environment';
import { checkCostLimit, checkEnum, checkText, invalid } from '../validation';
import { watchSession } from '../watch/watch-session';
import { publicApi } from './bind-public';

export const runApi = publicApi(RunServiceDefinition, {
  abortRun,
  answerQuestion,
  compactSession: (call, request) => call.runs.compactSession(prepareSummary(call, request), call.asCaller),
  answerPlan(call, request) {
    if (!request.approve && request.comment.trim() === '')
      throw invalid('Say what should change in the plan.');
    checkText(request.comment);
    checkCostLimit(request.maxCostUsd);
    const submissionId = request.submissionId || randomUUID();
    // Asking for another plan is a prompt, and approving one isn't.
    const environment = request.approve ? {} : request.environment;
    return sendPrompt(call, { ...request, submissionId, environment }, (answer) =>
      call.runs.answerPlan(answer, call.asCaller),
    );
  },
  getRun: (call, request) => call.runs.getRun(request, call.asCaller),
  cancelRetry: (call, request) => call.runs.cancelRetry(request, call.asCaller),
  continueSession(call, request) {
    const runId = request.runId || randomUUID();
    return sendPrompt(
      call,
      { ...request, runId },
      (prompt) => call.runs.continueSession(prompt, call.asCaller),
      // A busy session answers with the run that it has.
      ({ run }) => run?.id === runId,
    );
  },
});

export async function abortRun(call: Call, request: AbortRunRequest): Promise<AbortRunResponse> {
  const { sessionId, runId } = request;
  const first = await call.runs.abortRun(
    { ...request, requestId: request.requestId || randomUUID() },
    call.asCaller,
  );
  if (hasEnded(required(first.run, 'the run'))) return first;

  const cursor = required(first.session, 'the session').cursor;
  for await (const { item } of watchSession(call, { sessionId, cursor, eventsOnly: true })) {
    const change = item?.$case === 'event' ? item.event.change : undefined;
    if (item?.$case !== 'heartbeat' && !(change?.$case === 'run' && hasEnded(change.run))) continue;
    // Asking again also settles a run whose runner has died meanwhile, even if there is no other.
    const { run, session } = await retryWhileUnavailable(
      () => call.runs.abortRun({ sessionId, runId }, call.asCaller),
      call.signal,
    );
    if (run && hasEnded(run)) return { ...first, run, session };
  }
  throw call.signal.reason;
}

async function answerQuestion(call: Call, request: AnswerQuestionRequest): Promise<AnswerQuestionResponse> {
  checkAnswer(request.answer?.kind);
  const response = await call.runs.answerQuestion({ ...request, environment: {} }, call.asCaller);

  const given = request.answer?.kind;
  const asked = response.answered?.question?.kind;
  if (given?.$case === 'approve' && given.approve === ApprovalScope.ALWAYS && asked?.$case === 'approval') {
    const session = required(response.session, 'the session');
    await saveApprovalRules(
      call.home,
      session.profile,
      projectOfSession(session),
      asked.approval.rules,
    ).catch((error: unknown) => {
      const message = `The call is approved for this session, but its rule wasn't saved. ${describeError(error)}`;
      throw new CoppiceError(ProblemCode.BAD_CONFIG, message, { cause: error });
    });
  }
  return response;
}

function checkAnswer(answer: Answer['kind']): void {
  switch (answer?.$case) {
    case 'approve':
      if (answer.approve === ApprovalScope.UNSPECIFIED)
        throw invalid('An approval needs its scope: once, session or always.');
      return checkEnum('The scope', ApprovalScope, answer.approve);
    case 'deny':
      return checkText(answer.deny);
    case 'text':
      if (answer.text.trim() === '') throw invalid('The answer is empty.');
      return checkText(answer.text);
    case undefined:
      throw invalid('An answer approves, denies or gives a text.');
  }
}
