import type { UserMessage } from '@coppice/protocol';
import type { Cell } from '../state/cell';
import { unsent } from '../state/stored';

const NO_DRAFT: UserMessage = { text: '', attachments: [] };

export function draftOf(sessionId: string): Cell<UserMessage> {
  return unsent('draft', sessionId, NO_DRAFT);
}

/** Whether what this browser sends to the session starts an unattended run. */
export function unattendedOf(sessionId: string): Cell<boolean> {
  return unsent('unattended', sessionId, false);
}

export function changeDraft(sessionId: string, change: (draft: UserMessage) => Partial<UserMessage>): void {
  const cell = draftOf(sessionId);
  const { text, attachments } = { ...cell.get(), ...change(cell.get()) };
  cell.set(text === '' && attachments.length === 0 ? NO_DRAFT : { text, attachments });
}

/** Puts a message before whatever is there already. */
export function addToDraft(sessionId: string, message: UserMessage): void {
  changeDraft(sessionId, ({ text, attachments }) => ({
    text: [message.text, text].filter(Boolean).join('\n\n'),
    attachments: [...message.attachments, ...attachments],
  }));
}

export function clearDraft(sessionId: string): void {
  draftOf(sessionId).set(NO_DRAFT);
}
