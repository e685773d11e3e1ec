import {
  type CompactSessionRequest,
  type CompactSessionResponse,
  ProblemCode,
  type Run,
  RunState,
  SummaryOrder,
  SummaryReason,
} from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { beginRun } from '../runs/begin';
import { failRun } from '../runs/end';
import { findRun } from '../runs/read';
import { putRun } from '../runs/rows';
import { checkIdle } from '../sessions/settings';
import type { Store } from '../store';

/** Each keeps less than the one before, and the last nothing. */
const MAX_SUMMARIES_IN_A_ROW = 3;

/** Passes a turn to a compactor. Returns the run if it fails instead. */
export async function orderSummary(change: SessionChange, order: SummaryOrder): Promise<Run | undefined> {
  const { summaries } = change.progress;
  if (summaries >= MAX_SUMMARIES_IN_A_ROW) {
    const message = `The request doesn't fit after ${summaries} compactions in a row. ${order.cause}`;
    return failRun(change, { code: ProblemCode.MODEL_CONTEXT_OVERFLOW, message, retryable: false });
  }
  change.updateProgress({ summaries: summaries + 1 });
  const summary = { ...order, earlierTries: summaries };
  putRun(change, { ...change.run, state: RunState.QUEUED, retry: undefined, summary });
  return undefined;
}

export function compactSession(
  store: Store,
  request: CompactSessionRequest,
): Promise<CompactSessionResponse> {
  const { sessionId, runId, focus } = request;
  return changeSession(store, sessionId, async (change) => {
    const earlier = await findRun(change, runId);
    if (earlier) return { run: earlier, session: change.session };
    checkIdle(change.session, 'compact it');
    beginRun(change, { id: runId, summary: SummaryOrder.create({ reason: SummaryReason.REQUESTED, focus }) });
    return { run: change.run, session: change.session };
  });
}
