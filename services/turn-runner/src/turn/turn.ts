// A turn's loop: it chooses each move, asks the model, and decides what follows the reply.
import { type Access, accessFor, chooseModels, type Execution, PROCEED, Retries } from '@coppice/execution';
import type { Model, ModelAccess, ReplyOutcome, ReplyRequest } from '@coppice/models';
import type { Config } from '@coppice/profile';
import {
  type AssistantMessage,
  Channel,
  CoppiceError,
  Entry,
  hasProblem,
  Note,
  type Problem,
  ProblemCode,
  required,
  SessionKind,
  splitEffort,
  StopReason,
} from '@coppice/protocol';
import { tracedModelCall } from '@coppice/runtime';
import {
  isFinalAnswer,
  joinedReplyText,
  proposedPlanIn,
  repliesToContinue,
  replyText,
  toolCallsOf,
} from '@coppice/thread';
import { readBlob, type Runner } from '../runner';
import { openWorktree } from './files';
import { Hooks } from './hooks';
import {
  allowedTools,
  checkPriced,
  isPlanning,
  modeInstructions,
  pruningInstead,
  summaryAfterOverflow,
  summaryAheadDue,
  summaryDue,
  toolDefinitions,
} from './request';
import { setUpSession } from './set-up-session';
import { finishRunningCall, runRefOf, workOnCalls } from './tool-calls';

/** A stop mustn't wait long for a host that is offline. */
const JOB_LIST_MS = 500;
const MIN_STEPS_TO_SUMMARIZE_AHEAD = 3;

/** Each move is chosen from the last commit alone, so a fresh run, an answered one and one taken over go alike. */
export async function beginTurn(runner: Runner, execution: Execution): Promise<() => Promise<void>> {
  execution.refreshJobs = async () => {
    const options = { signal: AbortSignal.timeout(JOB_LIST_MS) };
    const listed = await runner.host
      .listRunJobs({ run: runRefOf(execution) }, options)
      .catch(() => undefined);
    execution.jobs = listed?.jobs ?? execution.jobs;
  };
  // Fetch a running call's result first, even in a stopped run: any other commit would clear the record of that call.
  if (execution.runningTicket) await finishRunningCall(runner, execution);

  const modelSteps = new ModelSteps(runner, execution);
  let isWorktreeOpen = execution.session.worktree === undefined;
  const move = async (): Promise<void> => {
    if (!isWorktreeOpen && (!execution.instructions || execution.openCalls.length > 0)) {
      isWorktreeOpen = true;
      return openWorktree(runner, execution);
    }
    if (!execution.instructions) return setUpSession(runner, execution);
    const access = await accessFor(runner, execution.session);
    const hooks = new Hooks(runner, execution, access);
    if (await hooks.runDue()) return;
    if (execution.openCalls.length > 0) return workOnCalls(runner, execution, access, hooks);
    return execution.wantsQuiet ? hooks.finishQuietly() : modelSteps.take(access, hooks);
  };
  return () =>
    move().catch((cause: unknown) => {
      if (!hasProblem(cause, ProblemCode.DIRECTORY_MISSING)) throw cause;
      const advice = `If it has moved, run \`coppice session move ${execution.session.id} DIR\`, then continue the session.`;
      throw new CoppiceError(cause.code, `${cause.message} ${advice}`, { cause });
    });
}

/** Asks the model, one request a step. */
class ModelSteps {
  readonly #retries: Retries;
  #withoutReasoning = false;
  /** A reply was empty, and no usable one has come since. */
  #needsReminder = false;
  readonly #runner: Runner;
  readonly #execution: Execution;

  constructor(runner: Runner, execution: Execution) {
    this.#runner = runner;
    this.#execution = execution;
    this.#retries = new Retries(execution);
  }

  async take(access: Access, hooks: Hooks): Promise<void> {
    const execution = this.#execution;
    const retries = this.#retries;
    const { config } = access.profile;
    const selection = required(execution.session.selection, 'the selection');
    const { name, models } = await chooseModels(selection.model, execution.context, access, {
      load: execution.interruptions.workSignal,
      memberIndex: retries.memberIndex,
    });
    if (name !== selection.model) {
      const { model, effort = '' } = splitEffort(name);
      const chosen = { ...selection, model, effort: selection.effort || effort };
      return execution.commit([{ $case: 'selection', selection: chosen }], PROCEED);
    }

    const model = retries.nextModel(models);
    if (execution.run.maxCostUsd > 0) checkPriced(model);
    const request = this.#buildRequest();
    const due = summaryDue(request, model, config.compaction);
    const pruning = due && this.#mayPrune() && pruningInstead(due, request, model, config.compaction);
    if (pruning) return execution.commit([{ $case: 'pruning', pruning }], PROCEED);
    if (due && (await hooks.summarize(due))) return;
    if (!due && this.#maySummarizeAhead(config.compaction, hooks)) {
      const ahead = summaryAheadDue(request, model, config.compaction, this.#mayPrune());
      if (ahead) execution.summarizeAhead(ahead);
    }

    const outcome = await this.#ask(model, request, access);
    const { message, problem, retryAfterMs, isUsageLimit, warnings = [] } = outcome;
    execution.warn(warnings);
    if (execution.interruptions.isInterrupted && (problem || message.stopReason === StopReason.STOPPED))
      return this.#keepIfStopped(message);
    if (!problem) return this.#settle(message, models, config.retry, hooks);

    if (problem.code === ProblemCode.MODEL_CONTEXT_OVERFLOW && config.compaction.enabled) {
      execution.spend(message);
      return void (await hooks.summarize(summaryAfterOverflow(request, model, problem)));
    }
    if (problem.code === ProblemCode.MODEL_BAD_SIGNATURE && !this.#withoutReasoning) {
      this.#withoutReasoning = true;
      execution.spend(message);
      return execution.commit([], PROCEED);
    }
    return retries.failed({ problem, retryAfterMs, isUsageLimit }, models, config.retry, message);
  }

  /** Without `recall`, the model couldn't open a pointer. */
  #mayPrune(): boolean {
    const { session, equipment } = this.#execution;
    return allowedTools(session, equipment).names.includes('recall');
  }

  /**
   * Whether a summary may be written before it is needed. That takes a long turn, outside a side thread, and none of:
   * - a compaction hook, which must run before the summary's model is called;
   * - a cost limit, which is checked call by call;
   * - a parent session, which is told of an agent's spend only while the agent runs.
   */
  #maySummarizeAhead({ enabled, ahead }: Config['compaction'], hooks: Hooks): boolean {
    const { run, session } = this.#execution;
    const isOwnWork = !session.spawn && session.kind !== SessionKind.SIDE;
    const isLong = run.steps >= MIN_STEPS_TO_SUMMARIZE_AHEAD;
    return enabled && ahead && isLong && isOwnWork && run.maxCostUsd === 0 && !hooks.watchesCompaction;
  }

  #buildRequest(): ReplyRequest {
    const execution = this.#execution;
    const { session, instructions, equipment } = execution;
    return {
      sessionId: session.id,
      instructions: [instructions, ...modeInstructions(session)].join('\n\n'),
      context: this.#needsReminder ? withAnswerReminder(execution.context) : execution.context,
      tools: toolDefinitions(session, equipment),
      effort: session.selection?.effort ?? '',
      withoutReasoning: this.#withoutReasoning,
    };
  }

  #ask(model: Model, request: ReplyRequest, access: ModelAccess): Promise<ReplyOutcome> {
    const { session, draft, interruptions } = this.#execution;
    return tracedModelCall(model.id, () =>
      model.reply(request, {
        signal: interruptions.workSignal,
        stallTimeoutMs: access.profile.config.retry.stallTimeoutMs,
        onText: (text) => draft.add(Channel.TEXT, text),
        onReasoning: (text) => draft.add(Channel.REASONING, text),
        readBlob: (sha256) => readBlob(this.#runner, session, sha256),
      }),
    );
  }

  /** Decides what follows a reply that came with no error. Only a final answer completes the run. */
  async #settle(
    reply: AssistantMessage,
    models: readonly Model[],
    policy: Config['retry'],
    hooks: Hooks,
  ): Promise<void> {
    const execution = this.#execution;
    const retries = this.#retries;
    const isCut = reply.stopReason === StopReason.LENGTH;
    const hasCalls = toolCallsOf(reply).length > 0;
    this.#needsReminder = !isCut && !hasCalls && !isFinalAnswer(reply);
    if (this.#needsReminder) {
      execution.spend(reply);
      return retries.failed({ problem: noAnswerProblem(reply) }, models, policy);
    }

    retries.succeeded();
    const entry = { $case: 'assistantMessage', assistantMessage: reply } as const;
    if (hasCalls) return execution.commit([entry], PROCEED);
    if (isCut) {
      const fail = outputLimitProblem(reply, repliesToContinue(execution.run).length + 1);
      if (fail) return execution.commit([entry], { $case: 'fail', fail });
      return execution.commit([entry, { $case: 'note', note: CONTINUE_NOTE }], PROCEED);
    }
    const text = isPlanning(execution.session) ? proposedPlanIn(this.#wholeAnswer(reply)) : undefined;
    const plan = text ? [{ $case: 'plan', plan: { text } } as const] : [];
    return hooks.answer([entry, ...plan]);
  }

  #wholeAnswer(lastPiece: AssistantMessage): string {
    const { context, run } = this.#execution;
    const earlierPieces = repliesToContinue(run).map((id) => context.findLast((entry) => entry.id === id));
    return joinedReplyText(earlierPieces) + replyText(lastPiece);
  }

  /** A reply cut by a shutdown is dropped: the next runner asks for it again, whole. */
  async #keepIfStopped(reply: AssistantMessage): Promise<void> {
    const execution = this.#execution;
    if (!execution.interruptions.isStopped || reply.parts.length === 0) return execution.spend(reply);
    const assistantMessage = { ...reply, stopReason: StopReason.STOPPED };
    await execution.commit([{ $case: 'assistantMessage', assistantMessage }], PROCEED);
  }
}

// What the model and the user are told about a reply that is empty, or was cut at the output limit.

const MAX_CUT_REPLIES_IN_A_ROW = 3;

const CONTINUE_NOTE: Note = Note.create({
  source: 'output limit',
  text:
    'Your reply was cut at the output limit, so no tool call in it ran. Go on from exactly where it ended, ' +
    'and repeat nothing. Do long work in smaller pieces.',
});

const ANSWER_REMINDER = Note.create({
  source: 'empty reply',
  text: 'Your last reply had no text and no tool call. Write your answer, or call a tool to go on with the work.',
});

/** The same request tends to get the same empty reply. The reminder is for one request, and is never stored. */
function withAnswerReminder(context: readonly Entry[]): Entry[] {
  const parentId = context.at(-1)?.id ?? 0;
  const body = { kind: { $case: 'note', note: ANSWER_REMINDER } } as const;
  return [...context, Entry.create({ id: parentId + 1, parentId, body })];
}

function noAnswerProblem({ model, parts }: AssistantMessage): Problem {
  const hasReasoning = parts.some(({ part }) => part?.$case === 'reasoning');
  return {
    code: ProblemCode.NO_ANSWER,
    message:
      `The model ${model} gave no answer: its reply ${hasReasoning ? 'had only reasoning' : 'was empty'}. ` +
      'If this goes on, rephrase the prompt or choose another model.',
    retryable: true,
  };
}

/** Undefined while the model may still go on. */
function outputLimitProblem({ model }: AssistantMessage, cutRepliesInARow: number): Problem | undefined {
  if (cutRepliesInARow < MAX_CUT_REPLIES_IN_A_ROW) return undefined;
  return {
    code: ProblemCode.OUTPUT_LIMIT,
    message:
      `${cutRepliesInARow} replies in a row were cut at the output limit of ${model}, so the work is unfinished. ` +
      'Ask for less at a time, lower the effort, or choose a model with a higher limit.',
    retryable: false,
  };
}
