import { type GetRolloutRequest, type GetRolloutResponse, required } from '@coppice/protocol';
import { readSession } from '../sessions/read';
import type { Store } from '../store';
import { bytesPastMark, rolloutPath } from './file';
import { oweRollout, readMark } from './lease';

export async function getRollout(
  store: Store,
  { sessionId }: GetRolloutRequest,
): Promise<GetRolloutResponse> {
  const { sql, home, followers } = store;
  const session = required((await readSession(store, sessionId)).stored.session, 'the session');
  const path = rolloutPath(home, session, session.archived);
  const catchUp = (): Promise<boolean> => followers.rollout.catchUp(sql`id = ${sessionId}`);
  if (!(await catchUp())) return { path, current: false };

  const extraBytes = await bytesPastMark(path, await readMark(sql, sessionId)).catch(() => undefined);
  if (extraBytes === 0) return { path, current: true };
  await oweRollout(sql, sessionId);
  return { path, current: await catchUp() };
}
