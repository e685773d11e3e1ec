import { accessFor, chooseModels, type Execution, PROCEED, Retries } from '@coppice/execution';
import type { Model, ModelAccess, ReplyIo, ReplyOutcome } from '@coppice/models';
import { DEMO_MODEL } from '@coppice/profile';
import {
  CoppiceError,
  Entry,
  type Problem,
  ProblemCode,
  required,
  StopReason,
  type SummaryOrder,
  SummaryReason,
} from '@coppice/protocol';
import { tracedModelCall } from '@coppice/runtime';
import { compactionBudget, keepEnds, replyText, wholeMessageBytes } from '@coppice/thread';
import { type Assignment, assignmentOf } from './assignment';
import { Pieces } from './pieces';
import { INSTRUCTIONS, promptOf } from './prompt';

/** A provider that refuses a request for a window this small won't take any. */
const SMALLEST_WINDOW = 1000;
const PROMPT_FRAME_BYTES = 500;

/** Nobody reads a summary as it is written, and its request is only text. */
const UNWATCHED: Omit<ReplyIo, 'signal' | 'stallTimeoutMs'> = {
  onText: () => undefined,
  onReasoning: () => undefined,
  readBlob(sha256) {
    throw new Error(`A summary's request refers to the blob ${sha256}`);
  },
};

export async function beginSummary(execution: Execution): Promise<() => Promise<void>> {
  const access = await accessFor(execution.worker, execution.session, execution.run.id);
  const { session, context, interruptions, run } = execution;
  const modelsOf = async (name = ''): Promise<readonly Model[]> =>
    (await chooseModels(name, context, access, { load: interruptions.workSignal })).models;
  const models = await modelsOf(access.profile.config.compaction.model ?? session.selection?.model);
  if (models.some(({ id }) => id === DEMO_MODEL))
    throw new CoppiceError(
      ProblemCode.NO_MODEL,
      "The demo model is scripted, and can't summarize. Choose a real one.",
    );
  const window =
    run.summary?.contextWindow || Math.min(...(await modelsOf(session.selection?.model)).map(windowOf));
  const summarizer = new Summarizer(execution, access, models, window);
  return () => summarizer.summarizeNextPiece();
}

/** Reads the history a piece at a time, and has the model bring one summary up to date with each. */
class Summarizer {
  readonly #order: SummaryOrder;
  readonly #assignment: Assignment;
  readonly #pieces: Pieces;
  readonly #retries: Retries;
  readonly #summaryTokens: number;
  #summary: string;
  /** Lowered whenever a provider refuses a request as too long. */
  #maxWindow = Infinity;
  readonly #execution: Execution;
  readonly #access: ModelAccess;
  readonly #models: readonly Model[];

  constructor(
    execution: Execution,
    access: ModelAccess,
    models: readonly Model[],
    /** That of the session's model, which the summary makes room in. */
    window: number,
  ) {
    this.#execution = execution;
    this.#access = access;
    this.#models = models;
    const { run, context } = execution;
    const settings = access.profile.config.compaction;
    this.#order = required(run.summary, 'the order');
    const budget = compactionBudget(window, settings);
    // An overflow gives only a bound on the window, and a reasoning model needs room before its first word.
    this.#summaryTokens = compactionBudget(
      Math.min(...this.#models.map(windowOf), Math.max(window, 8000)),
      settings,
    ).summaryTokens;
    if (this.#order.reason === SummaryReason.OVERFLOW && !settings.model)
      this.#maxWindow = Math.max(window, SMALLEST_WINDOW);
    this.#assignment = assignmentOf(this.#order, context, budget);
    const earlier = this.#assignment.entries[0]?.body?.kind;
    this.#summary = earlier?.$case === 'compaction' ? earlier.compaction.summary : '';
    this.#pieces = new Pieces(this.#assignment.entries);
    this.#retries = new Retries(execution);
  }

  async summarizeNextPiece(): Promise<void> {
    const execution = this.#execution;
    const retries = this.#retries;
    const model = retries.nextModel(this.#models);
    const window = Math.min(windowOf(model), this.#maxWindow);
    const roomBytes = wholeMessageBytes(window) - PROMPT_FRAME_BYTES;
    // It may have been written for a larger window.
    const summarySoFar = keepEnds(this.#summary, roomBytes / 2);
    const focus = keepEnds(this.#order.focus, roomBytes / 8);
    const piece = this.#pieces.next(roomBytes - Buffer.byteLength(summarySoFar + focus));

    const isOfBranch = this.#order.reason === SummaryReason.BRANCH;
    const prompt = promptOf({
      summarySoFar,
      conversation: piece.text,
      focus,
      isOfBranch,
      maxTokens: this.#summaryTokens,
    });
    const outcome = await this.#ask(model, prompt);
    execution.spend(outcome.message);
    if (execution.interruptions.isInterrupted) return;

    const problem = problemOf(outcome);
    if (problem?.code === ProblemCode.MODEL_CONTEXT_OVERFLOW && window / 2 >= SMALLEST_WINDOW) {
      this.#maxWindow = window / 2;
      return execution.commit([], PROCEED);
    }
    if (problem) {
      const failure = {
        problem: { ...problem, message: `The summary failed. ${problem.message}` },
        retryAfterMs: outcome.retryAfterMs,
        isUsageLimit: outcome.isUsageLimit,
      };
      return retries.failed(failure, this.#models, this.#access.profile.config.retry);
    }

    retries.succeeded();
    piece.accept();
    this.#summary = replyText(outcome.message).trim();
    if (!this.#pieces.isDone) return execution.commit([], PROCEED);
    return execution.commit([], { $case: 'summarized', summarized: this.#assignment.entryOf(this.#summary) });
  }

  #ask(model: Model, text: string): Promise<ReplyOutcome> {
    const { session, interruptions } = this.#execution;
    const request = {
      sessionId: session.id,
      instructions: INSTRUCTIONS,
      context: [Entry.create({ id: 1, body: { kind: { $case: 'userMessage', userMessage: { text } } } })],
      tools: [],
      effort: '',
      withoutReasoning: false,
      maxOutputTokens: this.#summaryTokens,
    };
    const { stallTimeoutMs } = this.#access.profile.config.retry;
    return tracedModelCall(model.id, () =>
      model.reply(request, { ...UNWATCHED, signal: interruptions.workSignal, stallTimeoutMs }),
    );
  }
}

function windowOf({ basePriceWindow }: Model): number {
  return basePriceWindow;
}

/** A summary that isn't whole would lose, unseen, whatever it didn't get to. */
function problemOf({ message, problem }: ReplyOutcome): Problem | undefined {
  const unusable = (why: string): Problem => ({
    code: ProblemCode.SUMMARY_UNUSABLE,
    message: why,
    retryable: true,
  });
  if (problem) return problem;
  if (message.stopReason === StopReason.LENGTH) return unusable('It was cut at the output limit.');
  if (message.stopReason !== StopReason.FINISHED) return unusable("The model didn't finish it.");
  return replyText(message).trim() === '' ? unusable('The model wrote no text.') : undefined;
}
