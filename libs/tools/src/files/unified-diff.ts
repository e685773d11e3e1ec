import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatchHunk } from 'diff';
import { isAbsolute } from 'node:path';
import { looksBinary } from './regular-file';

const MAX_DIFF_CHARACTERS = 256 * 1024;
/** Finding the shortest diff is quadratic in the changed lines, and every session shares this thread. */
const SEARCH_LIMITS = { context: 3, maxEditLength: 1000, timeout: 500 };

export function unifiedDiff(name: string, before: Buffer | undefined, after: Buffer): string {
  if (before?.equals(after)) return '';
  const label = (side: string): string => (isAbsolute(name) ? name : `${side}/${name}`);
  const [oldFileName, newFileName] = [before ? label('a') : '/dev/null', label('b')];
  if (looksBinary(after) || (before && looksBinary(before))) {
    return `Binary files ${oldFileName} and ${newFileName} differ\n`;
  }
  const [oldText, newText] = [before?.toString() ?? '', after.toString()];
  const hunks = structuredPatch('', '', oldText, newText, '', '', SEARCH_LIMITS)?.hunks ?? [
    replaceEverything(oldText, newText),
  ];
  const patch = { oldFileName, newFileName, oldHeader: undefined, newHeader: undefined, hunks };
  const diff = formatPatch(patch, FILE_HEADERS_ONLY);
  if (diff.length <= MAX_DIFF_CHARACTERS) return diff;
  const shown = diff.slice(0, diff.lastIndexOf('\n', MAX_DIFF_CHARACTERS) + 1);
  return `${shown}[The diff goes on for ${diff.length - shown.length} more characters.]\n`;
}

function replaceEverything(oldText: string, newText: string): StructuredPatchHunk {
  const [removed, added] = [markLines('-', oldText), markLines('+', newText)];
  return {
    oldStart: 1,
    oldLines: removed.count,
    newStart: 1,
    newLines: added.count,
    lines: removed.lines.concat(added.lines),
  };
}

function markLines(sign: string, text: string): { lines: string[]; count: number } {
  const lines = text.split('\n').map((line) => sign + line);
  if (lines.at(-1) === sign) return { lines: lines.slice(0, -1), count: lines.length - 1 };
  return { lines: [...lines, '\\ No newline at end of file'], count: lines.length };
}
