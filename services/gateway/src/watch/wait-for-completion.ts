import { CoppiceError, type Run } from '@coppice/protocol';
import { hasEnded } from '@coppice/thread';
import type { Call } from '../gateway';
import { watchSession } from './watch-session';

/** `cursor` is the session's as of that state of the run. Throws the run's problem if it ends in another way. */
export async function waitForCompletion(call: Call, run: Run, cursor: number): Promise<Run> {
  const ended = hasEnded(run) ? run : await waitForEnd(call, run, cursor);
  if (ended.problem) throw CoppiceError.from(ended.problem);
  return ended;
}

async function waitForEnd(call: Call, { id, sessionId }: Run, cursor: number): Promise<Run> {
  for await (const { item } of watchSession(call, { sessionId, cursor, eventsOnly: true })) {
    const change = item?.$case === 'event' ? item.event.change : undefined;
    if (change?.$case === 'run' && change.run.id === id && hasEnded(change.run)) return change.run;
  }
  throw call.signal.reason;
}
