import { checkBytes } from './invalid';

const MAX_NAME_BYTES = 1024;

/** A title or a label, as one line. */
export function checkName(field: string, text: string): string {
  checkBytes(field, text, MAX_NAME_BYTES);
  return text.replace(/\s+/g, ' ').trim();
}
