import { checkAttachmentSize, uploadAttachment } from '@coppice/client/browser';
import type { Session } from '@coppice/protocol';
import { link } from '../gateway/link';
import { Cell } from '../state/cell';
import { attempt } from '../ui/notice';
import { changeDraft } from './draft';

export const uploadsUnderWay = new Cell(0);

/** Uploads at once, so that the draft need only remember hashes. */
export function attachFiles(session: Session, files: Iterable<File>): void {
  for (const file of files) {
    uploadsUnderWay.set(uploadsUnderWay.get() + 1);
    attempt(attach(session, file).finally(() => uploadsUnderWay.set(uploadsUnderWay.get() - 1)));
  }
}

async function attach({ id, profile }: Session, file: File): Promise<void> {
  checkAttachmentSize(file.name, file.size);
  const bytes = new Uint8Array(await file.arrayBuffer());
  const mediaType = file.type || 'application/octet-stream';
  const attachment = await uploadAttachment(link, profile, { name: file.name, mediaType, bytes });
  changeDraft(id, ({ attachments }) => ({ attachments: [...attachments, attachment] }));
}
