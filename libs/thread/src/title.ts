import type { UserMessage } from '@coppice/protocol';

const MAX_TITLE_CHARACTERS = 80;
const graphemes = new Intl.Segmenter();

/** The first line of a prompt that has any text, so that naming a session costs no model call. */
export function titleOf({ text, attachments }: UserMessage): string {
  const opening = (text.trimStart() || (attachments[0]?.name ?? '')).slice(0, 2000);
  const line = (opening.split(/[\r\n]/)[0] ?? '').replace(/[\p{Cc}\s]+/gu, ' ').trim();
  let characters = 0;
  for (const { index } of graphemes.segment(line)) {
    if (++characters > MAX_TITLE_CHARACTERS) return `${line.slice(0, index).trimEnd()}…`;
  }
  return line.toWellFormed();
}
