// The ids of sessions that nobody makes by hand. A worktree is begun under such an id before its session is stored.
import { derivedId, required, type Run, type Schedule } from '@coppice/protocol';

/** The id of the session that a call of the run's latest reply spawns. */
export function agentSessionId({ sessionId, id, replyEntryId }: Run, callId: string): string {
  return derivedId('agent', sessionId, id, String(replyEntryId), callId);
}

export function sessionIdOfTick({ id, nextTickAt }: Schedule): string {
  return derivedId('tick', id, required(nextTickAt, 'the next tick').toISOString());
}
