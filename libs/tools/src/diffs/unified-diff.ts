import { isAbsolute } from 'node:path';
import { FILE_HEADERS_ONLY, formatPatch, structuredPatch, type StructuredPatchHunk } from 'diff';
import type { Masker } from '../secrets/masker';

const MAX_DIFF_CHARACTERS = 256 * 1024;
/** Finding the shortest diff is quadratic in the changed lines, and every session shares this thread. */
const SEARCH_LIMITS = { context: 3, maxEditLength: 1000, timeout: 500 };
const MARGIN_LINES = 20;
const LINE_FEED = 0x0a;
/** Git's own test looks this far for a NUL. */
export const SNIFF_BYTES = 8000;

export interface LineCounts {
  readonly linesAdded: number;
  readonly linesRemoved: number;
}

export function looksBinary(bytes: Uint8Array): boolean {
  return bytes.subarray(0, SNIFF_BYTES).includes(0);
}

/** The diff is made first, since two secrets may have the same mask and their difference must show. */
export function maskedDiff(
  masker: Masker,
  name: string,
  oldFile: Buffer | undefined,
  newFile: Buffer | undefined,
): string {
  const versions = [oldFile, newFile].map((file) => file?.toString() ?? '');
  return masker.withKeysIn(...versions).mask(unifiedDiff(name, oldFile, newFile));
}

/** Undefined stands for no file. */
export function unifiedDiff(name: string, oldFile: Buffer | undefined, newFile: Buffer | undefined): string {
  if (newFile && oldFile?.equals(newFile)) return '';
  const [before, after] = [oldFile ?? Buffer.alloc(0), newFile ?? Buffer.alloc(0)];
  const label = (side: string): string => (isAbsolute(name) ? name : `${side}/${name}`);
  const [oldFileName, newFileName] = [oldFile ? label('a') : '/dev/null', newFile ? label('b') : '/dev/null'];
  if (looksBinary(after) || looksBinary(before)) {
    return `Binary files ${oldFileName} and ${newFileName} differ\n`;
  }
  const hunks = hunksOf(before, after);
  const patch = { oldFileName, newFileName, oldHeader: undefined, newHeader: undefined, hunks };
  const diff = formatPatch(patch, FILE_HEADERS_ONLY);
  if (diff.length <= MAX_DIFF_CHARACTERS) return diff;
  const shown = diff.slice(0, diff.lastIndexOf('\n', MAX_DIFF_CHARACTERS) + 1);
  return `${shown}[The diff goes on for ${diff.length - shown.length} more characters.]\n`;
}

/** As the diff has them. Without `isExact` the time is linear, and a line that only moved isn't counted. */
export function countChangedLines(before: Buffer, after: Buffer, isExact: boolean): LineCounts {
  if (looksBinary(before) || looksBinary(after)) return { linesAdded: 0, linesRemoved: 0 };
  if (isExact) {
    const lines = hunksOf(before, after).flatMap((hunk) => hunk.lines);
    const count = (sign: string): number => lines.filter((line) => line.startsWith(sign)).length;
    return { linesAdded: count('+'), linesRemoved: count('-') };
  }
  const surplus = new Map<string, number>();
  for (const [file, step] of [
    [before, -1],
    [after, 1],
  ] as const) {
    for (const line of file.toString().match(/.*\n|.+/g) ?? [])
      surplus.set(line, (surplus.get(line) ?? 0) + step);
  }
  const sum = (sign: number): number =>
    [...surplus.values()].reduce((total, count) => total + Math.max(count * sign, 0), 0);
  return { linesAdded: sum(1), linesRemoved: sum(-1) };
}

function hunksOf(before: Buffer, after: Buffer): StructuredPatchHunk[] {
  const { oldText, newText, linesBefore } = changedPart(before, after);
  const isOneSided = (oldText === '') !== (newText === '');
  const found = isOneSided ? undefined : structuredPatch('', '', oldText, newText, '', '', SEARCH_LIMITS);
  return (found?.hunks ?? [replaceEverything(oldText, newText)]).map((hunk) => ({
    ...hunk,
    oldStart: hunk.oldStart + linesBefore,
    newStart: hunk.newStart + linesBefore,
  }));
}

/** Leaves out the lines that both begin and end with, so that a small edit of a large file is cheap. */
function changedPart(
  before: Buffer,
  after: Buffer,
): { oldText: string; newText: string; linesBefore: number } {
  const shorter = Math.min(before.length, after.length);
  const lineStarts = [0];
  let head = 0;
  for (; head < shorter && before[head] === after[head]; head++) {
    if (before[head] === LINE_FEED) lineStarts.push(head + 1);
  }
  let tail = 0;
  while (tail < shorter - head && before[before.length - 1 - tail] === after[after.length - 1 - tail]) tail++;
  let end = before.length - tail;
  for (let line = 0; line < MARGIN_LINES; line++) end = before.indexOf(LINE_FEED, end) + 1 || before.length;
  const linesBefore = Math.max(0, lineStarts.length - MARGIN_LINES);
  const start = lineStarts[linesBefore];
  return {
    oldText: before.toString('utf8', start, end),
    newText: after.toString('utf8', start, end + after.length - before.length),
    linesBefore,
  };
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
