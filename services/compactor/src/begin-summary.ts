// The summary that a run waits for.
import { accessFor, chooseModels, type Execution, PROCEED, Retries } from '@coppice/execution';
import { type Jobs, summaryAheadJob, summaryAheadKey } from '@coppice/jobs';
import { type Config, profileHooks } from '@coppice/profile';
import { type EntryBody, HookEvent, ProblemCode, required, type SummaryOrder } from '@coppice/protocol';
import { compactionBudget, type CompactionBudget, cutAhead, isTurn, uncheckedPrompts } from '@coppice/thread';
import { assignmentOf } from './assignment';
import { summaryModels, SummaryWriter, windowOf } from './summary-writer';

export async function beginSummary(jobs: Jobs, execution: Execution): Promise<() => Promise<void>> {
  const { session, context, interruptions, run } = execution;
  const signal = interruptions.workSignal;
  const access = await accessFor(execution.worker, session, run.id);
  const { config } = access.profile;
  const models = await summaryModels(session, context, access, signal);
  const sessionWindow = async (): Promise<number> => {
    const own = await chooseModels(session.selection?.model ?? '', context, access, { load: signal });
    return Math.min(...own.models.map(windowOf));
  };
  const ordered = required(run.summary, 'the order');
  const order = { ...ordered, contextWindow: ordered.contextWindow || (await sessionWindow()) };
  const budget = compactionBudget(order.contextWindow, config.compaction);
  const summarized = await awaitSummaryAhead(jobs, execution, order, budget);
  if (summarized) return () => execution.commit([], { $case: 'summarized', summarized });

  const assignment = assignmentOf(order, context, budget, {
    withheldIds: promptsAwaitingHooks(execution, config),
  });
  const { entries } = assignment;
  const writer = new SummaryWriter({ sessionId: session.id, order, entries, access, models });
  const retries = new Retries(execution);
  return async () => {
    const model = retries.nextModel(models);
    const { message, problem, retryAfterMs, isUsageLimit } = await writer.writeNextPiece(model, signal);
    execution.spend(message);
    if (interruptions.isInterrupted) return;
    if (problem?.code === ProblemCode.MODEL_CONTEXT_OVERFLOW && writer.halvePieces(model))
      return execution.commit([], PROCEED);
    if (problem) {
      const failed = { ...problem, message: `The summary failed. ${problem.message}` };
      return retries.failed({ problem: failed, retryAfterMs, isUsageLimit }, models, config.retry);
    }
    retries.succeeded();
    if (!writer.isDone) return execution.commit([], PROCEED);
    return execution.commit([], { $case: 'summarized', summarized: assignment.entryOf(writer.summary) });
  };
}

/** A turn checks its prompts before it orders a summary. A person can order one after stopping that check. */
function promptsAwaitingHooks(
  { run, session, context, instructions, equipment }: Execution,
  config: Config,
): number[] {
  if (isTurn(run) || session.spawn) return [];
  const triggers = [...equipment.hookTriggers, ...profileHooks(config.hooks).map(({ trigger }) => trigger)];
  // Until a session is set up, its project's hooks are unknown.
  const mayHaveHook =
    !instructions || triggers.some((trigger) => trigger?.event === HookEvent.USER_PROMPT_SUBMIT);
  return mayHaveHook ? uncheckedPrompts(context).map(({ id }) => id) : [];
}

/** The compaction of a summary that was begun ahead, if that still holds and succeeds. Any compactor may be writing it. */
async function awaitSummaryAhead(
  jobs: Jobs,
  { context, interruptions }: Execution,
  order: SummaryOrder,
  budget: CompactionBudget,
): Promise<EntryBody | undefined> {
  const { ahead } = order;
  // For a smaller window, it would keep too much.
  const cut = ahead?.contextWindow === order.contextWindow ? cutAhead(context, ahead) : undefined;
  if (!ahead || !cut) return undefined;
  const written = await jobs
    .share(summaryAheadJob, ahead, summaryAheadKey(ahead), interruptions.workSignal)
    .catch(() => undefined);
  return written?.summary
    ? assignmentOf(order, context, budget, { givenCut: cut }).entryOf(written.summary)
    : undefined;
}
