// The day's totals of what models have cost.
import { type RecordSpendRequest, type RecordSpendResponse, required, type Spend } from '@coppice/protocol';
import { addUsage, oneLine, totalTokens } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../change/store';
import { countUsage } from './runs';

/** A day's spending is spread over this many rows, so that sessions seldom wait for the same one. */
const SPEND_LANES = 64;
const MAX_MODEL_CHARACTERS = 200;

/** The run that asked for the call may have ended. Its cost then goes to the run under way, or to the session alone. */
export async function recordSpend(store: Store, request: RecordSpendRequest): Promise<RecordSpendResponse> {
  const spend = required(request.spend, 'spend');
  await changeSession(store, request.sessionId, async (change) => {
    if (change.stored.lastSpendId === request.id) return;
    change.stored.lastSpendId = request.id;
    change.activeAt = change.session.updatedAt ?? change.now;
    addToDailySpend(change, [spend]);
    if (change.session.activeRun) countUsage(change, spend.usage);
    else change.updateSession({ usage: addUsage(change.session.usage, spend.usage) });
  });
  return {};
}

/** In the change's own commit. */
export function addToDailySpend(change: SessionChange, calls: readonly Spend[]): void {
  const { id, profile, activeRun, createdBy } = change.session;
  const lane = parseInt(id.slice(-2), 16) % SPEND_LANES;
  const person = activeRun?.startedBy || createdBy;
  for (const { model: name, usage } of calls) {
    if (!usage || totalTokens(usage) === 0) continue;
    const model = oneLine(name.replaceAll('\0', ''), MAX_MODEL_CHARACTERS);
    change.rows.spend.push({ profile, model, lane, person, usage });
  }
}
