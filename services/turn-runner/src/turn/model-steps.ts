import { setTimeout as sleep } from 'node:timers/promises';
import type { Model, ModelAccess, ReplyOutcome } from '@coppice/models';
import {
  type AssistantMessage,
  Channel,
  type EntryBody,
  ProblemCode,
  required,
  splitEffort,
  StopReason,
} from '@coppice/protocol';
import { traced } from '@coppice/runtime';
import { toolCallsOf } from '@coppice/thread';
import { type Execution, PROCEED } from '../execution/execution';
import { accessFor } from '../runner';
import { readBlob } from '../session/blobs';
import { chooseModels } from '../session/choose-models';
import { writeInstructions } from '../session/instructions';
import { type Failure, planRetry } from './retry-policy';

/** Asks the model, one request a step, and remembers what the failures so far allow next. */
export class ModelSteps {
  private retries = 0;
  /** The failures of this round: a virtual model's real ones are tried in order before any wait. */
  private failures: Failure[] = [];
  private withoutReasoning = false;

  constructor(private readonly execution: Execution) {}

  async take(): Promise<void> {
    const { execution } = this;
    const access = await accessFor(execution.runner, execution.session);
    const selection = required(execution.session.selection, 'the selection');
    const { name, models } = chooseModels(selection.model, execution.context, access);
    if (name !== selection.model) {
      const { model, effort = '' } = splitEffort(name);
      const chosen = { ...selection, model, effort: selection.effort || effort };
      return execution.commit([{ $case: 'selection', selection: chosen }], PROCEED);
    }

    const model = required(models[this.failures.length] ?? models[0], 'a model');
    const { message, problem, retryAfterMs } = await this.request(model, access);
    if (execution.interruptions.isInterrupted && (problem || message.stopReason === StopReason.STOPPED))
      return this.keepIfStopped(message);
    if (!problem) return this.accept(message);

    if (problem.code === ProblemCode.MODEL_BAD_SIGNATURE && !this.withoutReasoning) {
      this.withoutReasoning = true;
      return execution.commit([], PROCEED);
    }
    this.failures.push({ problem, retryAfterMs });
    return this.failures.length < models.length
      ? execution.commit([], PROCEED)
      : this.retryOrFail(message, access);
  }

  private async request(model: Model, access: ModelAccess): Promise<ReplyOutcome> {
    const { execution } = this;
    const { runner, session, draft } = execution;
    const request = {
      sessionId: session.id,
      instructions: await execution.instructions(() => writeInstructions(session)),
      context: execution.context,
      tools: runner.toolbox.definitions(session.selection?.tools),
      effort: session.selection?.effort ?? '',
      withoutReasoning: this.withoutReasoning,
    };
    return traced(`chat ${model.id}`, { 'gen_ai.request.model': model.id }, () =>
      model.reply(request, {
        signal: execution.interruptions.modelSignal,
        stallTimeoutMs: access.profile.config.retry.stallTimeoutMs,
        onText: (text) => draft.add(Channel.TEXT, text),
        onReasoning: (text) => draft.add(Channel.REASONING, text),
        readBlob: (sha256) => readBlob(runner, session, sha256),
      }),
    );
  }

  private accept(reply: AssistantMessage): Promise<void> {
    this.retries = 0;
    this.failures = [];
    const isFinal = toolCallsOf(reply).length === 0;
    return this.execution.commit(
      [{ $case: 'assistantMessage', assistantMessage: reply }],
      isFinal ? { $case: 'finish', finish: true } : PROCEED,
    );
  }

  /** A reply cut by a shutdown is dropped: the next runner asks for it again, whole. */
  private async keepIfStopped(reply: AssistantMessage): Promise<void> {
    if (!this.execution.interruptions.isStopped) return;
    await this.execution.commit(partial({ ...reply, stopReason: StopReason.STOPPED }), PROCEED);
  }

  private async retryOrFail(reply: AssistantMessage, access: ModelAccess): Promise<void> {
    const { execution } = this;
    const policy = access.profile.config.retry;
    const failure = required(
      this.failures.find(({ problem }) => problem.retryable) ?? this.failures[0],
      'a failure',
    );
    this.failures = [];

    const attempt = ++this.retries;
    const plan = planRetry(policy, attempt, failure);
    if ('giveUp' in plan) return execution.commit(partial(reply), { $case: 'fail', fail: plan.giveUp });

    const { delayMs } = plan;
    const waitToRetry = {
      attempt,
      maxAttempts: policy.maxRetries,
      delayMs,
      retryAt: new Date(Date.now() + delayMs),
      cause: failure.problem,
    };
    await execution.commit([], { $case: 'waitToRetry', waitToRetry });
    await sleep(delayMs, undefined, { signal: execution.interruptions.modelSignal }).catch(() => undefined);
    if (execution.holdsRun) await execution.commit([], PROCEED);
  }
}

function partial(reply: AssistantMessage): EntryBody['kind'][] {
  return reply.parts.length > 0 ? [{ $case: 'assistantMessage', assistantMessage: reply }] : [];
}
