import { type GiveUpRunRequest, required } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Store } from '../store';
import { isClaimable } from './claim';
import { failRun, settleStop } from './end';
import { checkFence } from './fence';

export function giveUpRun(store: Store, request: GiveUpRunRequest): Promise<void> {
  const lease = required(request.lease, 'lease');
  const problem = required(request.problem, 'problem');
  return changeSession(store, lease.sessionId, async (change) => {
    const isUnheld = lease.epoch === 0 && change.session.activeRun?.id === lease.runId && isClaimable(change);
    if (!isUnheld) checkFence(change, lease);
    await (change.run.stopRequested ? settleStop(change) : failRun(change, problem));
  });
}
