export interface CompactionSettings {
  readonly reserveTokens: number;
  readonly keepRecentTokens: number;
}

export interface CompactionBudget {
  /** A larger request is compacted first. */
  readonly thresholdTokens: number;
  readonly keepRecentTokens: number;
  readonly summaryTokens: number;
  readonly factsTokens: number;
}

const MAX_SUMMARY_TOKENS = 13_000;
const MAX_FACTS_TOKENS = 6000;

/** In a small window each part gets a share, so that what a compaction leaves is under half of it. */
export function compactionBudget(contextWindow: number, settings: CompactionSettings): CompactionBudget {
  const share = (part: number): number => Math.floor(contextWindow * part);
  return {
    thresholdTokens: contextWindow - Math.max(share(0.15), Math.min(settings.reserveTokens, share(0.25))),
    keepRecentTokens: Math.min(settings.keepRecentTokens, share(0.2)),
    summaryTokens: Math.min(MAX_SUMMARY_TOKENS, share(0.125)),
    factsTokens: Math.min(MAX_FACTS_TOKENS, share(0.125)),
  };
}
