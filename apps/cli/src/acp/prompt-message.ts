import { fileURLToPath } from 'node:url';
import type { ContentBlock } from '@agentclientprotocol/sdk';
import type { AttachmentSource } from '@coppice/client';

export interface PromptMessage {
  readonly text: string;
  readonly files: readonly AttachmentSource[];
}

/** A mention stays in its place in the text, and what the editor sent of it becomes an attachment. */
export function messageOf(prompt: readonly ContentBlock[]): PromptMessage {
  const parts = prompt.map(partOf);
  const text = parts.map((part) => part.text).reduce(joinWords, '');
  return { text, files: parts.flatMap(({ file }) => file ?? []) };
}

function partOf(block: ContentBlock): { text: string; file?: AttachmentSource } {
  switch (block.type) {
    case 'text':
      return { text: block.text };
    case 'resource_link':
      return { text: placeOf(block.uri) };
    case 'image':
    case 'audio':
      return {
        text: '',
        file: { name: block.type, mediaType: block.mimeType, bytes: Buffer.from(block.data, 'base64') },
      };
    case 'resource': {
      const { resource } = block;
      const place = placeOf(resource.uri);
      const name = place.slice(place.lastIndexOf('/') + 1).slice(-100) || 'resource';
      const content =
        'text' in resource
          ? { mediaType: 'text/plain', bytes: Buffer.from(resource.text) }
          : {
              mediaType: resource.mimeType ?? 'application/octet-stream',
              bytes: Buffer.from(resource.blob, 'base64'),
            };
      return { text: place, file: { name, ...content } };
    }
  }
}

/** A file's path, which the tools can read, with any lines that the editor named. */
function placeOf(uri: string): string {
  try {
    return fileURLToPath(uri) + new URL(uri).hash;
  } catch {
    // It is no file of this machine.
    return uri;
  }
}

function joinWords(before: string, next: string): string {
  const touch = /[^\s("'`]/.test(before.at(-1) ?? ' ') && /^[^\s.,;:!?)"'`]/.test(next);
  return touch ? `${before} ${next}` : before + next;
}
