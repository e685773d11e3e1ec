import { listSessions } from '@coppice/client';
import type { Session } from '@coppice/protocol';
import type { World } from '../support/world';

export function sessionsOf({ link, profile }: World): Promise<Session[]> {
  return listSessions(link, { profile }).all();
}
