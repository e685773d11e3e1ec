import { profileSessions } from '@coppice/bus';
import {
  checkProfileAccess,
  DEFAULT_PROFILE,
  type Session,
  type WatchProfileRequest,
  type WatchProfileResponse,
} from '@coppice/protocol';
import type { Call } from '../gateway';
import { Inbox } from './inbox';

const INBOX_SESSIONS = 1000;

export async function* followProfile(
  call: Call,
  request: WatchProfileRequest,
): AsyncGenerator<WatchProfileResponse> {
  const profile = request.profile || DEFAULT_PROFILE;
  checkProfileAccess(call.caller, profile);

  const inbox = new Inbox<Session>(INBOX_SESSIONS, call.signal);
  const subscription = await call.bus.subscribe(profileSessions(profile), (session) => inbox.push(session));
  const stopHearingReconnects = call.bus.onReconnect(() => inbox.miss());
  try {
    yield { item: { $case: 'heartbeat', heartbeat: true } };
    for await (const wake of inbox) {
      if (wake.kind === 'notice') yield { item: { $case: 'session', session: wake.notice } };
      else if (wake.kind === 'missed') yield { item: { $case: 'stale', stale: true } };
      else yield { item: { $case: 'heartbeat', heartbeat: true } };
    }
  } finally {
    stopHearingReconnects();
    await subscription.close();
  }
}
