import { type Entry, type Session, StopReason } from '@coppice/protocol';
import { roleOf } from './entry-kinds';
import { toolCallsOf } from './session-events';

/** Whether a session is idle at that leaf, so that a prediction made for the leaf still holds. */
export function restsAt({ activeRun, leafId }: Session, predictedLeafId: number): boolean {
  return !activeRun && leafId === predictedLeafId;
}

/** Whether the last that happened on a path is a final answer: no stop, failure or compaction came after it. */
export function endsFinishedTurn(path: readonly Entry[]): boolean {
  const last = path.findLast(({ body }) => roleOf(body) !== 'bookkeeping')?.body?.kind;
  if (last?.$case !== 'assistantMessage') return last?.$case === 'plan';
  const { stopReason } = last.assistantMessage;
  return (
    stopReason !== StopReason.STOPPED &&
    stopReason !== StopReason.FAILED &&
    toolCallsOf(last.assistantMessage).length === 0
  );
}
