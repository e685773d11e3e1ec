import { type AttachmentSource, type Link, uploadAttachments } from '@coppice/client';
import type { Attachment, UserMessage } from '@coppice/protocol';
import { oneLine, parseSlashCommand } from '@coppice/thread';
import { readAttachment } from '../../read-input';

/** It is read and stored only when its message is sent, since gc frees a blob that nothing refers to. */
export interface LocalFile {
  readonly name: string;
  readonly path: string;
}

/** A message that the gateway doesn't have, or has given back. */
export interface Draft {
  readonly text: string;
  readonly attachments: readonly (Attachment | LocalFile)[];
  /** It was typed as a slash command or after a `!`. Any other is a prompt, however it begins. */
  readonly isCommand?: boolean;
}

export function isBlank({ text, attachments }: Draft): boolean {
  return text.trim() === '' && attachments.length === 0;
}

export function draftPreview({ text, attachments }: Draft, width: number): string {
  return oneLine([oneLine(text, width), ...attachments.map(({ name }) => `[${name}]`)].join(' '), width);
}

export async function uploadDraft(
  link: Link,
  profile: string,
  { text, attachments }: Draft,
): Promise<UserMessage> {
  const read = (file: Attachment | LocalFile): Attachment | Promise<AttachmentSource> =>
    'path' in file ? readAttachment(file.path) : file;
  return { text, attachments: await uploadAttachments(link, profile, attachments, read) };
}

export type Typed =
  | { readonly kind: 'prompt' }
  | { readonly kind: 'command'; readonly name: string; readonly argument: string }
  | { readonly kind: 'shell'; readonly command: string; readonly outsideContext: boolean };

const MARKDOWN_IMAGE = /^!\[[^\]\n]*\]\(/;

/**
 * What a submitted text asks for. One that begins with a path, as in `/etc/hosts is wrong`, or an image is a
 * prompt.
 */
export function parseTyped(text: string): Typed {
  const slash = parseSlashCommand(text);
  if (slash) return { kind: 'command', name: slash.name.toLowerCase(), argument: slash.typed };
  const bangs = /^!!?/.exec(text)?.[0];
  if (bangs && !MARKDOWN_IMAGE.test(text))
    return { kind: 'shell', command: text.slice(bangs.length).trim(), outsideContext: bangs === '!!' };
  return { kind: 'prompt' };
}

export function readsAsCommand(text: string): boolean {
  return parseTyped(text).kind !== 'prompt';
}
