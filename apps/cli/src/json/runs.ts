import {
  type Answer,
  type ApprovalRule,
  ApprovalScope,
  enumName,
  type Question,
  type Run,
  RunState,
} from '@coppice/protocol';
import { problemJson } from '../failure';

export function runJson(run: Run): object {
  const { retry } = run;
  return {
    runId: run.id,
    executionId: run.executionId || null,
    state: enumName(RunState, run.state),
    steps: run.steps,
    question: run.question ? questionJson(run.question) : null,
    retry: retry
      ? {
          attempt: retry.attempt,
          maxAttempts: retry.maxAttempts,
          retryAt: retry.retryAt ?? null,
          error: retry.cause ? problemJson(retry.cause) : null,
        }
      : null,
    error: run.problem ? problemJson(run.problem) : null,
    startedAt: run.startedAt ?? null,
    endedAt: run.endedAt ?? null,
  };
}

export function questionJson({ id, callId, kind }: Question): object {
  if (kind?.$case !== 'approval') {
    return { questionId: id, callId, kind: 'clarification', text: kind?.clarification.question ?? '' };
  }
  const { toolName, subject, reason, diff, rules } = kind.approval;
  return {
    questionId: id,
    callId,
    kind: 'approval',
    toolName,
    subject,
    reason,
    diff: diff || null,
    rules: rules.map(ruleJson),
  };
}

export function ruleJson({ toolName, commandPrefix, path }: ApprovalRule): object {
  return { toolName, commandPrefix: commandPrefix || null, path: path || null };
}

export function answerJson({ kind }: Answer): object {
  if (kind?.$case === 'approve') return { kind: 'approve', scope: enumName(ApprovalScope, kind.approve) };
  return kind?.$case === 'deny'
    ? { kind: 'deny', reason: kind.deny }
    : { kind: 'text', text: kind?.text ?? '' };
}
