import { CoppiceError, type ExcludeEntryRequest, ProblemCode, type Session } from '@coppice/protocol';
import { kindName, roleOf } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import { isOnPath } from '../entries/path';
import { readVisible } from '../entries/visible';
import { checkIdle } from '../sessions/settings';
import type { Store } from '../store';

export function excludeEntry(store: Store, request: ExcludeEntryRequest): Promise<Session> {
  const { sessionId, entryId, restore } = request;
  return changeSession(store, sessionId, async (change) => {
    checkIdle(change.session, 'change its context');
    await checkInContext(change, entryId);
    change.append({ $case: 'exclusion', exclusion: { targetId: entryId, excluded: !restore } });
    return change.session;
  });
}

async function checkInContext({ sql, session, stored }: SessionChange, entryId: number): Promise<void> {
  const refuse = (why: string): CoppiceError =>
    new CoppiceError(ProblemCode.INVALID_ARGUMENT, `Entry ${entryId} ${why}.`);
  const { body } = await readVisible(sql, session.id, entryId);
  if (roleOf(body) !== 'message')
    throw refuse(`is of the kind ${kindName(body)}. Only a message can be left out`);
  if (!(await isOnPath(sql, session.id, session.leafId, entryId)))
    throw refuse("is on another branch, so it isn't in the context");
  if (entryId < (stored.leaf?.contextStartId ?? 0))
    throw refuse('was compacted, so only its summary is in the context');
}
