import { FileAction, type FileDiff } from '@coppice/protocol';
import { oneLine } from './one-line';

const HUNK_HEADER = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const FILE_HEADER = /^(---|\+\+\+) /;
const MAX_QUOTED_CHARACTERS = 300;

export interface DiffLine {
  /** A `remark` is no line of the file, as in `\ No newline at end of file`. */
  readonly kind: 'hunk' | 'added' | 'removed' | 'context' | 'remark';
  /** Without its sign and its line ending. */
  readonly text: string;
  /** Its number in each version; 0 where that lacks it. */
  readonly oldLine: number;
  readonly newLine: number;
}

export interface LineComment {
  readonly path: string;
  /** `old` for a line that was removed. */
  readonly side: 'old' | 'new';
  /** 0 for the whole file. */
  readonly line: number;
  readonly quote: string;
  readonly text: string;
}

/** The lines of one file's unified diff, without the headers that name the file. */
export function parseDiff(diff: string): DiffLine[] {
  const lines: DiffLine[] = [];
  // A hunk's counts tell a removed line that begins with `-- ` from a header.
  let [oldLine, oldEnd, newLine, newEnd] = [0, 0, 0, 0];
  for (const row of diff === '' ? [] : diff.replace(/\r?\n$/, '').split(/\r?\n/)) {
    const isInHunk = oldLine < oldEnd || newLine < newEnd;
    const header = HUNK_HEADER.exec(row);
    const text = row.slice(1);
    if (header) {
      [oldLine, newLine] = [Number(header[1]), Number(header[3])];
      [oldEnd, newEnd] = [oldLine + Number(header[2] ?? 1), newLine + Number(header[4] ?? 1)];
      lines.push({ kind: 'hunk', text: row, oldLine: 0, newLine: 0 });
    } else if (isInHunk && row.startsWith('+')) {
      lines.push({ kind: 'added', text, oldLine: 0, newLine: newLine++ });
    } else if (isInHunk && row.startsWith('-')) {
      lines.push({ kind: 'removed', text, oldLine: oldLine++, newLine: 0 });
    } else if (isInHunk && row.startsWith(' ')) {
      lines.push({ kind: 'context', text, oldLine: oldLine++, newLine: newLine++ });
    } else if (!FILE_HEADER.test(row)) {
      lines.push({ kind: 'remark', text: row, oldLine: 0, newLine: 0 });
    }
  }
  return lines;
}

/** On anything but a line of the file, it is a comment on the whole file. */
export function commentOn(path: string, line: DiffLine | undefined, text: string): LineComment {
  const side = line?.kind === 'removed' ? 'old' : 'new';
  const number = (side === 'old' ? line?.oldLine : line?.newLine) ?? 0;
  return { path, side, line: number, quote: line && number > 0 ? line.text : '', text };
}

/** As in `src/sum.js:12`. */
export function commentPlace({ path, side, line }: LineComment): string {
  if (line === 0) return path;
  return side === 'old' ? `${path}, removed line ${line}` : `${path}:${line}`;
}

/** One prompt with all of the comments, by file and line. */
export function commentsMessage(comments: readonly LineComment[]): string {
  const parts = comments
    .toSorted((one, other) => one.path.localeCompare(other.path) || one.line - other.line)
    .map((comment) => {
      const quote = oneLine(comment.quote, MAX_QUOTED_CHARACTERS);
      return [commentPlace(comment), quote && `> ${quote}`, comment.text.trim()].filter(Boolean).join('\n');
    });
  return ['I have reviewed your changes. Please address these comments.', ...parts].join('\n\n');
}

/** One file's part of a patch in git's form. What its diff can't show, such as a mode, is in a comment before it. */
export function filePatch({ path, oldPath, action, diff, remarks }: FileDiff): string {
  const isRename = action === FileAction.RENAME;
  const notes = remarks.map((remark) => `# ${quotedPath(path)}: ${remark}\n`).join('');
  if (!isRename && diff === '') return notes;
  const header = `diff --git ${quotedPath(`a/${oldPath || path}`)} ${quotedPath(`b/${path}`)}\n`;
  // Without the blank line, git would take the next file's header for more of this one's.
  if (isRename)
    return `${notes}${header}rename from ${quotedPath(oldPath)}\nrename to ${quotedPath(path)}\n${diff}\n`;
  // After git's own header, a new or deleted file would need its mode, which isn't known here.
  return notes + diff;
}

function quotedPath(path: string): string {
  return /[\p{Cc}"\\]/u.test(path) ? JSON.stringify(path) : path;
}
