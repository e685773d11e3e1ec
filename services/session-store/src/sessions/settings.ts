import {
  ApprovalMode,
  type ConfigureSessionRequest,
  CoppiceError,
  ProblemCode,
  type QueueModes,
  type ReloadSessionRequest,
  required,
  type Session,
  type SetQueueModesRequest,
  type SettingsChange,
} from '@coppice/protocol';
import { changeSelection, sameSelection, sameTools } from '@coppice/thread';
import { changeSession } from '../change/change-session';
import type { SessionChange } from '../change/session-change';
import type { Store } from '../store';
import { forgetInstructions } from './instructions';

export function configureSession(
  store: Store,
  { sessionId, settings }: ConfigureSessionRequest,
): Promise<Session> {
  return changeSession(store, sessionId, (change) => {
    checkToolChange(change.session, settings);
    applySettings(change, settings);
    return change.session;
  });
}

export function reloadSession(
  store: Store,
  { sessionId, approvalMode, queueModes, roleInstructions }: ReloadSessionRequest,
): Promise<Session> {
  return changeSession(store, sessionId, (change) => {
    checkIdle(change.session, 'reload it');
    forgetInstructions(change);
    if (roleInstructions) change.stored.roleInstructions = roleInstructions;
    change.updateSession({ approvalMode, queueModes });
    return change.session;
  });
}

export function setQueueModes(store: Store, { sessionId, modes }: SetQueueModesRequest): Promise<QueueModes> {
  return changeSession(store, sessionId, (change) => {
    const before = required(change.session.queueModes, 'queue modes');
    const after = {
      steering: modes?.steering || before.steering,
      followUp: modes?.followUp || before.followUp,
    };
    if (after.steering !== before.steering || after.followUp !== before.followUp)
      change.updateSession({ queueModes: after });
    return after;
  });
}

export function applySettings(change: SessionChange, settings: SettingsChange | undefined): void {
  if (!settings) return;
  const before = required(change.session.selection, 'the selection');
  const selection = changeSelection(before, settings);
  if (!sameSelection(before, selection)) change.append({ $case: 'selection', selection });

  const { approvalMode } = settings;
  if (approvalMode !== ApprovalMode.UNSPECIFIED && approvalMode !== change.session.approvalMode)
    change.updateSession({ approvalMode });
}

/** Work that was asked for with one set of tools must not run with another. */
export function checkToolChange(session: Session, settings: SettingsChange | undefined): void {
  const selection = required(session.selection, 'the selection');
  if (!settings || sameTools(selection, changeSelection(selection, settings))) return;
  checkIdle(session, 'change its tools');
  if (session.pendingInputs > 0) {
    throw new CoppiceError(
      ProblemCode.CONFLICT,
      'The session has waiting inputs. Continue or clear them before you change its tools.',
    );
  }
}

export function checkIdle(session: Session, toDo: string): void {
  if (!session.activeRun) return;
  throw new CoppiceError(
    ProblemCode.CONFLICT,
    `The session is busy. Wait for its run to end, or abort it, before you ${toDo}.`,
  );
}
