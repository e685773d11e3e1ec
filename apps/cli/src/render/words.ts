import type { Usage } from '@coppice/protocol';
import { dollars, tokens } from '@coppice/thread/words';

export * from '@coppice/thread/words';

export function usageText(usage: Usage): string {
  const input = usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens;
  const cached = usage.cacheReadTokens > 0 ? ` (${tokens(usage.cacheReadTokens)} cached)` : '';
  const cost = usage.costUsd > 0 ? `, ${dollars(usage.costUsd)}` : '';
  return `${tokens(input)} tokens in${cached}, ${tokens(usage.outputTokens)} out${cost}`;
}

/** Enough of a UUID to find it by. */
export function shortId(id: string): string {
  return id.slice(0, 8);
}
