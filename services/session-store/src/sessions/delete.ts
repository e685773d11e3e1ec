import { CoppiceError, type DeleteSessionRequest, ProblemCode, Session } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../store';
import { forgetInstructions } from './instructions';
import { readSessionOrTombstone } from './read';
import { checkIdle } from './settings';

/** Leaves a tombstone, at a cost that doesn't follow the history. gc frees what no other session sees. */
export function deleteSession(store: Store, { sessionId }: DeleteSessionRequest): Promise<void> {
  const decide = (change: SessionChange): void => {
    const { id, profile, kind, deleted } = change.session;
    if (deleted) return;
    checkFinished(change.session);
    change.updateSession(Session.create({ id, profile, kind, deleted: true }));
    forgetInstructions(change);
    change.stored.roleInstructions = '';
    change.write(
      store.sql`delete from entry_ranges where session_id = ${sessionId}`,
      store.sql`delete from session_mcp_servers where session_id = ${sessionId}`,
      store.sql`delete from imports where session_id = ${sessionId}`,
    );
  };
  return changeSession(store, sessionId, decide, () => readSessionOrTombstone(store, sessionId));
}

function checkFinished(session: Session): void {
  checkIdle(session, 'delete it');
  if (session.pendingInputs === 0) return;
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    'The session has waiting inputs. Continue or clear them before you delete it.',
  );
}
