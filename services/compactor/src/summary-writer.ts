import { chooseModels } from '@coppice/execution';
import type { Model, ModelAccess, ReplyIo, ReplyOutcome } from '@coppice/models';
import { DEMO_MODEL } from '@coppice/profile';
import {
  CoppiceError,
  Entry,
  type Problem,
  ProblemCode,
  type Session,
  StopReason,
  type SummaryOrder,
  SummaryReason,
} from '@coppice/protocol';
import { tracedModelCall } from '@coppice/runtime';
import { compactionBudget, keepEnds, replyText, wholeMessageBytes } from '@coppice/thread';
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

/** The real models that may write a session's summaries, in the order that they are tried. */
export async function summaryModels(
  session: Session,
  context: readonly Entry[],
  access: ModelAccess,
  signal: AbortSignal,
): Promise<readonly Model[]> {
  const name = access.profile.config.compaction.model ?? session.selection?.model ?? '';
  const { models } = await chooseModels(name, context, access, { load: signal });
  if (models.some(({ id }) => id === DEMO_MODEL))
    throw new CoppiceError(
      ProblemCode.NO_MODEL,
      "The demo model is scripted, and can't summarize. Choose a real one.",
    );
  return models;
}

export interface SummaryTask {
  readonly sessionId: string;
  /** Its window is that of the session's model, which the summary makes room in. */
  readonly order: SummaryOrder;
  readonly entries: readonly Entry[];
  readonly access: ModelAccess;
  readonly models: readonly Model[];
}

/** Reads the history a piece at a time, and has the model bring one summary up to date with each. */
export class SummaryWriter {
  summary: string;
  readonly #task: SummaryTask;
  readonly #pieces: Pieces;
  readonly #summaryTokens: number;
  /** Lowered whenever a provider refuses a request as too long. */
  #maxWindow = Infinity;

  constructor(task: SummaryTask) {
    this.#task = task;
    const { order, entries, access, models } = task;
    const settings = access.profile.config.compaction;
    // At least 8,000: an overflow gives only a bound on the window, and a model's reasoning counts as output.
    this.#summaryTokens = compactionBudget(
      Math.min(...models.map(windowOf), Math.max(order.contextWindow, 8000)),
      settings,
    ).summaryTokens;
    if (order.reason === SummaryReason.OVERFLOW && !settings.model)
      this.#maxWindow = Math.max(order.contextWindow, SMALLEST_WINDOW);
    const earlier = entries[0]?.body?.kind;
    this.summary = earlier?.$case === 'compaction' ? earlier.compaction.summary : '';
    this.#pieces = new Pieces(entries);
  }

  get isDone(): boolean {
    return this.#pieces.isDone;
  }

  /** One model call. The summary moves on unless the outcome has a problem. */
  async writeNextPiece(model: Model, signal: AbortSignal): Promise<ReplyOutcome> {
    const { order } = this.#task;
    const roomBytes = wholeMessageBytes(this.#windowFor(model)) - PROMPT_FRAME_BYTES;
    // It may have been written for a larger window.
    const summarySoFar = keepEnds(this.summary, roomBytes / 2);
    const focus = keepEnds(order.focus, roomBytes / 8);
    const piece = this.#pieces.next(roomBytes - Buffer.byteLength(summarySoFar + focus));
    const prompt = promptOf({
      summarySoFar,
      conversation: piece.text,
      focus,
      isOfBranch: order.reason === SummaryReason.BRANCH,
      maxTokens: this.#summaryTokens,
    });
    const outcome = await this.#ask(model, prompt, signal);
    const problem = problemOf(outcome);
    if (problem) return { ...outcome, problem };
    piece.accept();
    this.summary = replyText(outcome.message).trim();
    return outcome;
  }

  /** After a request that was too long. False if the pieces can get no smaller. */
  halvePieces(model: Model): boolean {
    const window = this.#windowFor(model) / 2;
    if (window >= SMALLEST_WINDOW) this.#maxWindow = window;
    return window >= SMALLEST_WINDOW;
  }

  #windowFor(model: Model): number {
    return Math.min(windowOf(model), this.#maxWindow);
  }

  #ask(model: Model, text: string, signal: AbortSignal): Promise<ReplyOutcome> {
    const { sessionId, access } = this.#task;
    const request = {
      sessionId,
      instructions: INSTRUCTIONS,
      context: [Entry.create({ id: 1, body: { kind: { $case: 'userMessage', userMessage: { text } } } })],
      tools: [],
      effort: '',
      withoutReasoning: false,
      maxOutputTokens: this.#summaryTokens,
    };
    const { stallTimeoutMs } = access.profile.config.retry;
    return tracedModelCall(model.id, () => model.reply(request, { ...UNWATCHED, signal, stallTimeoutMs }));
  }
}

export function windowOf({ basePriceWindow }: Model): number {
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
