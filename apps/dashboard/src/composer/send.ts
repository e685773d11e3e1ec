import { expandCommand } from '@coppice/client/browser';
import type { Session } from '@coppice/protocol';
import { v4 as uuid } from 'uuid';
import { link } from '../gateway/link';
import { changeDraft, draftOf } from './draft';

/** The draft stays until the gateway has stored it, and what was typed meanwhile stays after that. */
export async function sendDraft(session: Session): Promise<void> {
  const sessionId = session.id;
  const { submissionId = uuid(), ...message } = draftOf(sessionId).get();
  draftOf(sessionId).set({ ...message, submissionId });
  const expanded = { ...message, text: (await expandCommand(link, session, message.text)).text };
  await link.call(({ inputs }) => inputs.submitInput({ sessionId, submissionId, message: expanded }));
  changeDraft(sessionId, ({ text, attachments }) => ({
    text: text.startsWith(message.text) ? text.slice(message.text.length) : text,
    attachments: attachments.filter(
      ({ blob }) => !message.attachments.some((sent) => sent.blob?.sha256 === blob?.sha256),
    ),
  }));
}
