import { type InputStatus, Outcome, required, type WaitForInputRequest } from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { trackInput } from '@coppice/thread';
import type { Call } from '../gateway';
import { followSession } from './follow-session';

export async function waitForInput(call: Call, request: WaitForInputRequest): Promise<InputStatus> {
  for (;;) {
    const response = await retryWhileUnavailable(
      () => call.inputs.getInput(request, call.asCaller),
      call.signal,
    );
    const stored = required(response.status, 'the status');
    if (stored.outcome !== Outcome.UNSPECIFIED) return stored;

    const followed = await followToOutcome(call, request.sessionId, stored);
    // Events don't carry all that the other outcomes come with, such as a cleared input's message.
    if (followed.outcome === Outcome.COMPLETED && followed.answer !== '') return followed;
  }
}

async function followToOutcome(call: Call, sessionId: string, from: InputStatus): Promise<InputStatus> {
  let status = from;
  const cursor = required(from.session, 'the session').cursor;
  for await (const { item } of followSession(call, { sessionId, cursor, eventsOnly: true })) {
    if (item?.$case === 'event') status = trackInput(status, item.event);
    if (status.outcome !== Outcome.UNSPECIFIED) return status;
  }
  throw call.signal.reason;
}
