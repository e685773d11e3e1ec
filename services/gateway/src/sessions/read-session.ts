import { required, type Session } from '@coppice/protocol';
import type { Call } from '../gateway';

export async function readSession(call: Call, sessionId: string): Promise<Session> {
  return required((await call.sessions.getSession({ sessionId }, call.asCaller)).session, 'the session');
}
