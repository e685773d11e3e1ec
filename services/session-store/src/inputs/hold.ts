import type { SessionChange } from '../change/session-change';

/** Empty queues are never held: the next prompt would release them anyway. */
export function holdQueues(change: SessionChange): void {
  const { queuesHeld, pendingInputs } = change.session;
  if (!queuesHeld && pendingInputs > 0) change.emit({ $case: 'queuesHeld', queuesHeld: true });
}

export function releaseQueues(change: SessionChange): void {
  if (change.session.queuesHeld) change.emit({ $case: 'queuesHeld', queuesHeld: false });
}
