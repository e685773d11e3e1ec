import { Usage } from '@coppice/protocol';
import {
  estimateTokens,
  latestReplyIn,
  MAX_ENTRY_NUMBER,
  requestTokens,
  type RequestTarget,
} from '@coppice/thread';
import type { Usage as ReportedUsage } from '@earendil-works/pi-ai';
import { calculateCost } from '@earendil-works/pi-ai/models';
import type { ReplyRequest } from '../model-contract';
import type { ListedModel } from '../providers/catalogue';

const FIRST_EVENT_TOKENS = 8;

/** What the provider says that it charged comes before the catalogue's prices, and after the config's. */
export function readUsage(reported: ReportedUsage, model: ListedModel, hasOwnPrices: boolean): Usage {
  const { input, output, cacheRead, cacheWrite, cost } = reported;
  const counts = {
    input: count(input),
    output: count(output),
    cacheRead: count(cacheRead),
    cacheWrite: count(cacheWrite),
  };
  const isCharged =
    cost.totalFromProvider === true && !hasOwnPrices && cost.total >= 0 && cost.total < MAX_ENTRY_NUMBER;
  const costUsd = isCharged
    ? cost.total
    : calculateCost(model, { ...counts, totalTokens: 0, cost: { ...cost } }).total;
  return Usage.create({
    inputTokens: counts.input,
    outputTokens: counts.output,
    cacheReadTokens: counts.cacheRead,
    cacheWriteTokens: counts.cacheWrite,
    // Without the noise that sums of binary fractions leave.
    costUsd: Number(costUsd.toPrecision(12)),
  });
}

/**
 * Most providers report usage with a reply's last event, and bill one that is cut short all the same. Without an
 * estimate it would seem free, also to a run's cost limit. Returns `reported` itself if nothing is missing from it.
 */
export function withEstimates(
  reported: ReportedUsage,
  written: string,
  { context, instructions, tools }: ReplyRequest,
  target: RequestTarget,
): ReportedUsage {
  if (written === '') return reported;
  // Anthropic's first event has the input, and an output of a token or so.
  const output =
    reported.output > FIRST_EVENT_TOKENS
      ? reported.output
      : Math.max(reported.output, estimateTokens(written));
  if (reported.input + reported.cacheRead + reported.cacheWrite > 0)
    return output === reported.output ? reported : { ...reported, output };
  const tokens = requestTokens(context, estimateTokens(instructions + JSON.stringify(tools)), target);
  const reply = latestReplyIn(context);
  const last = reply?.model === target.model ? reply.usage : undefined;
  // A provider that cached the last request has most likely done so again.
  const cacheRead = last?.cacheReadTokens ? Math.min(tokens, last.cacheReadTokens + last.inputTokens) : 0;
  return { ...reported, input: tokens - cacheRead, cacheRead, output };
}

/** A count that is a fraction or absurdly large couldn't be stored, and would take the reply with it. */
function count(tokens: number): number {
  return Number.isInteger(tokens) && tokens > 0 && tokens <= MAX_ENTRY_NUMBER ? tokens : 0;
}
