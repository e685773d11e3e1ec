import type { ToolCall } from '@coppice/protocol';
import { parseBoundedJson } from './bounded-json';
import { oneLine } from './one-line';

const MAX_SUBJECT_CHARACTERS = 200;
/** Arguments that hold a file's text, which the diff shows better. */
const BULKY_ARGUMENTS = new Set(['content', 'oldText', 'newText']);

/** What a call is about, such as its command or its path, whichever tool it calls. */
export function callSubject(call: Pick<ToolCall, 'arguments'>): string {
  return oneLine(textArguments(call.arguments), MAX_SUBJECT_CHARACTERS);
}

function textArguments(written: string): string {
  const parsed = parseBoundedJson(written);
  if (typeof parsed !== 'object' || parsed === null) return written;
  // A command's reason would read as more of its words.
  const isLeftOut = (key: string): boolean =>
    BULKY_ARGUMENTS.has(key) || (key === 'reason' && 'command' in parsed);
  return Object.entries(parsed)
    .flatMap(([key, value]: [string, unknown]) => (isLeftOut(key) ? [] : value))
    .filter((value) => typeof value === 'string')
    .join(' ');
}
