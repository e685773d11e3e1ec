import {
  type GetInputResponse,
  type InputStatus,
  Outcome,
  required,
  type WaitForInputRequest,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { trackInput } from '@coppice/thread';
import type { Call } from '../gateway';
import { listenToSession, type SessionListener } from './follow-session';
import { SessionFeed } from './session-feed';

/** `begin` gives the first status in place of a read, once the session is being listened to. */
export async function waitForInput(
  call: Call,
  request: WaitForInputRequest,
  begin?: () => Promise<GetInputResponse>,
): Promise<InputStatus> {
  const read = (): Promise<GetInputResponse> =>
    retryWhileUnavailable(() => call.inputs.getInput(request, call.asCaller), call.signal);
  const listener = await listenToSession(call, { sessionId: request.sessionId, eventsOnly: true });
  try {
    for (let response = await (begin ?? read)(); ; response = await read()) {
      const stored = required(response.status, 'the status');
      if (stored.outcome !== Outcome.UNSPECIFIED) return stored;

      const followed = await followToOutcome(call, listener, stored);
      // Events don't carry all that the other outcomes come with, such as a cleared input's message.
      if (followed.outcome === Outcome.COMPLETED && followed.answer !== '') return followed;
    }
  } finally {
    await listener.close();
  }
}

async function followToOutcome(
  call: Call,
  { inbox }: SessionListener,
  from: InputStatus,
): Promise<InputStatus> {
  let status = from;
  const { id: sessionId, cursor } = required(from.session, 'the session');
  for await (const { item } of new SessionFeed(call, { sessionId, cursor, eventsOnly: true }).follow(inbox)) {
    if (item?.$case === 'event') status = trackInput(status, item.event);
    if (status.outcome !== Outcome.UNSPECIFIED) return status;
  }
  throw call.signal.reason;
}
