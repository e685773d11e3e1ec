import type { Attachment, BlobRef, EntryBody } from '@coppice/protocol';

/** The hashes of the blobs that an entry keeps alive. */
export function blobsOfEntry({ kind }: EntryBody): string[] {
  switch (kind?.$case) {
    case 'userMessage':
      return blobsOfAttachments(kind.userMessage.attachments);
    case 'toolResult':
      return hashes([kind.toolResult.fullOutput, ...kind.toolResult.images.map((image) => image.blob)]);
    case 'note':
      return blobsOfAttachments(kind.note.attachments);
    case 'branchSummary':
    case 'foreignRecord':
    case 'assistantMessage':
    case 'selection':
    case 'answeredQuestion':
    case 'runCutShort':
    case 'exclusion':
    case 'directoryChange':
    case 'compaction':
    case 'label':
    case 'leafMove':
    case 'plan':
    case 'goal':
    case undefined:
      return [];
  }
}

export function blobsOfAttachments(attachments: readonly Attachment[]): string[] {
  return hashes(attachments.map((attachment) => attachment.blob));
}

function hashes(blobs: readonly (BlobRef | undefined)[]): string[] {
  return [...new Set(blobs.flatMap((blob) => (blob ? [blob.sha256] : [])))];
}
