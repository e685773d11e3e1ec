import type { ForkSessionRequest } from '@coppice/protocol';
import { v4 as uuid } from 'uuid';
import { navigate } from 'wouter/use-browser-location';
import { addToDraft } from '../composer/draft';
import { link } from '../gateway/link';

/** A fork before a user's message has that message in its composer. */
export async function forkAndOpen(sessionId: string, scope?: ForkSessionRequest['scope']): Promise<void> {
  const forkId = uuid();
  const { message } = await link.call(({ tree }) => tree.forkSession({ sessionId, forkId, scope }));
  if (message) addToDraft(forkId, message);
  navigate(`/sessions/${forkId}`);
}
