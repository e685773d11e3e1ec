import { v4 as uuid } from 'uuid';
import { link } from '../gateway/link';
import { changeDraft, draftOf } from './draft';

/** The draft stays until the gateway has stored it, and what was typed meanwhile stays after that. */
export async function sendDraft(sessionId: string): Promise<void> {
  const { submissionId = uuid(), ...message } = draftOf(sessionId).get();
  draftOf(sessionId).set({ ...message, submissionId });
  await link.call(({ inputs }) => inputs.submitInput({ sessionId, submissionId, message }));
  changeDraft(sessionId, ({ text, attachments }) => ({
    text: text.startsWith(message.text) ? text.slice(message.text.length) : text,
    attachments: attachments.filter(
      ({ blob }) => !message.attachments.some((sent) => sent.blob?.sha256 === blob?.sha256),
    ),
  }));
}
