import { LIMITS, type UserMessage } from '@coppice/protocol';
import { checkBytes, invalid, overLimit, quote } from './invalid';

export const SHA256 = /^[0-9a-f]{64}$/;

export function isEmptyMessage({ text, attachments }: UserMessage): boolean {
  return attachments.length === 0 && text.trim() === '';
}

export function checkText(text: string): void {
  checkBytes('The message', text, LIMITS.messageTextBytes);
}

export function checkMessage({ text, attachments }: UserMessage): void {
  checkText(text);
  if (attachments.length > LIMITS.attachmentsPerMessage) {
    throw overLimit(
      `The message has ${attachments.length} attachments, and the limit is ${LIMITS.attachmentsPerMessage}.`,
    );
  }
  for (const { name, mediaType, blob } of attachments) {
    checkBytes("An attachment's name", name, 1024);
    checkBytes("An attachment's media type", mediaType, 255);
    if (!SHA256.test(blob?.sha256 ?? ''))
      throw invalid(`The attachment ${quote(name)} needs the blob that PutBlob returned.`);
  }
}
