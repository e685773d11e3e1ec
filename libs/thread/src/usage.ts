import { Usage } from '@coppice/protocol';

export function addUsage(a = Usage.create(), b = Usage.create(), sign: 1 | -1 = 1): Usage {
  const estimatedReplies = (a.estimatedReplies ?? 0) + sign * (b.estimatedReplies ?? 0);
  return {
    inputTokens: a.inputTokens + sign * b.inputTokens,
    outputTokens: a.outputTokens + sign * b.outputTokens,
    cacheReadTokens: a.cacheReadTokens + sign * b.cacheReadTokens,
    cacheWriteTokens: a.cacheWriteTokens + sign * b.cacheWriteTokens,
    costUsd: a.costUsd + sign * b.costUsd,
    estimatedReplies: estimatedReplies > 0 ? estimatedReplies : undefined,
  };
}

/** For one reply, that is the size of the context which it leaves. */
export function totalTokens(usage = Usage.create()): number {
  return usage.inputTokens + usage.cacheReadTokens + usage.cacheWriteTokens + usage.outputTokens;
}
