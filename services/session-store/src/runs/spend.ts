import type { Problem, Run, Usage } from '@coppice/protocol';
import { ProblemCode } from '@coppice/protocol';
import { addUsage } from '@coppice/thread';
import type { SessionChange } from '../change/session-change';

/** For what no entry of this session records: a summary, or the work of an agent. */
export function countUsage(change: SessionChange, usage: Usage | undefined): void {
  change.noteRun({ usage: addUsage(change.run.usage, usage) });
  change.updateSession({ usage: addUsage(change.session.usage, usage) });
}

export function costLimitOf({ maxCostUsd, usage }: Run): Problem | undefined {
  const costUsd = usage?.costUsd ?? 0;
  if (maxCostUsd === 0 || costUsd < maxCostUsd) return undefined;
  const [cost, limit] = [costUsd, maxCostUsd].map((usd) => `$${Number(usd.toPrecision(4))}`);
  const message = `The run has cost ${cost}, and its limit is ${limit}.`;
  return { code: ProblemCode.COST_LIMIT, message, retryable: false };
}
