import type { MoveSessionRequest, Session } from '@coppice/protocol';
import { changeSession } from '../change/change-session';
import type { Store } from '../store';
import { forgetInstructions } from './instructions';
import { checkIdle } from './settings';

export function moveSession(store: Store, { sessionId, cwd }: MoveSessionRequest): Promise<Session> {
  return changeSession(store, sessionId, (change) => {
    const from = change.session.cwd;
    if (cwd === from) return change.session;
    checkIdle(change.session, 'move it');
    change.append({ $case: 'directoryChange', directoryChange: { from, to: cwd } });
    // The instructions name the directory, and what was approved was approved there.
    forgetInstructions(change);
    if (change.session.approvalRules.length > 0) change.updateSession({ approvalRules: [] });
    return change.session;
  });
}
