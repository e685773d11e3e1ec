import {
  CoppiceError,
  Entry,
  type EntryBody,
  ProblemCode,
  type SummaryOrder,
  SummaryReason,
} from '@coppice/protocol';
import {
  carryBranchFacts,
  carryFacts,
  chooseCut,
  type CompactionBudget,
  type Cut,
  entriesTokens,
  liveEntries,
  roleOf,
  unprunedEntries,
} from '@coppice/thread';

/** From this try on nothing is kept: it must be the recent entries that don't fit. */
const TRY_THAT_KEEPS_NOTHING = 2;

/** What is to be summarized, and what becomes of the summary. */
export interface Assignment {
  readonly entries: readonly Entry[];
  entryOf(summary: string): EntryBody;
}

interface AssignmentOptions {
  /** That of a summary which is written already. */
  readonly givenCut?: Cut;
  /** Prompts that no model may read yet, oldest first. A compaction keeps them, and a branch's summary leaves them out. */
  readonly withheldIds?: readonly number[];
}

export function assignmentOf(
  order: SummaryOrder,
  context: readonly Entry[],
  budget: CompactionBudget,
  { givenCut, withheldIds = [] }: AssignmentOptions,
): Assignment {
  const live = liveEntries(context);
  // The summary's model reads pointers, as the agent did. The facts need what they stand for, such as a test's last lines.
  const unpruned = (entries: readonly Entry[]): Entry[] => {
    const ids = new Set(entries.map(({ id }) => id));
    return unprunedEntries(context).filter(({ id }) => ids.has(id));
  };
  if (order.reason === SummaryReason.BRANCH) {
    const entries = live.filter(({ id }) => id > order.sharedId && !withheldIds.includes(id));
    const facts = carryBranchFacts(unpruned(entries), budget);
    const fromId = context.at(-1)?.id ?? 0;
    return {
      entries,
      entryOf: (summary) => ({ kind: { $case: 'branchSummary', branchSummary: { summary, facts, fromId } } }),
    };
  }

  const { earlierTries } = order;
  const keepTokens = earlierTries >= TRY_THAT_KEEPS_NOTHING ? 0 : budget.keepRecentTokens / 4 ** earlierTries;
  const cut = givenCut ?? cutBefore(withheldIds[0], live, keepTokens);
  if (!cut) {
    const what = withheldIds.length > 0 ? 'no message that a model has seen' : 'no message';
    const message = `${order.cause} There is nothing to compact: the context holds ${what}.`.trim();
    throw new CoppiceError(ProblemCode.SUMMARY_UNUSABLE, message);
  }
  const common = {
    facts: carryFacts(unpruned(cut.summarized), budget),
    firstKeptId: cut.kept[0]?.id ?? 0,
    tokensBefore: order.tokens || entriesTokens(live),
  };
  const bodyOf = (summary: string, tokensAfter: number): EntryBody => ({
    kind: { $case: 'compaction', compaction: { ...common, summary, tokensAfter } },
  });
  return {
    entries: cut.summarized,
    entryOf: (summary) =>
      bodyOf(summary, entriesTokens([Entry.create({ body: bodyOf(summary, 0) }), ...cut.kept])),
  };
}

/** The usual cut, or an earlier one if that would summarize the entry. */
function cutBefore(entryId: number | undefined, live: readonly Entry[], keepTokens: number): Cut | undefined {
  const cut = chooseCut(live, keepTokens);
  const at = cut?.summarized.findIndex(({ id }) => id === entryId) ?? -1;
  if (at < 0) return cut;
  const summarized = live.slice(0, at);
  const hasMessage = summarized.some(({ body }) => roleOf(body) === 'message');
  return hasMessage ? { summarized, kept: live.slice(at) } : undefined;
}
