import { type Html, html } from '@coppice/markup';
import type { Attachment, BlobRef } from '@coppice/protocol';

/** Not SVG, which could run a script once it is opened by itself. */
const SHOWN_TYPES = new Set(['image/png', 'image/jpeg', 'image/gif', 'image/webp']);

/** The page holds each blob once, and its script points these elements at it. */
export function renderAttachments(attachments: readonly Attachment[]): Html {
  const items = attachments.map(({ name, mediaType, blob }) => {
    if (!blob || !SHOWN_TYPES.has(mediaType)) return blob && renderDownload(name, blob);
    return html`<img alt="${name}" data-blob="${blob.sha256}" data-type="${mediaType}" />`;
  });
  return html`${items.length > 0 && html`<div class="attachments">${items}</div>`}`;
}

export function renderDownload(name: string, { sha256, sizeBytes }: BlobRef): Html {
  const size = `${Math.ceil(sizeBytes / 1024).toLocaleString('en')} KB`;
  return html`<a class="download" download="${name}" data-blob="${sha256}">${name} (${size})</a>`;
}
