import { basename, extname } from 'node:path';
import type { FileDiff } from '@coppice/protocol';
import { type DiffLine, parseDiff } from '@coppice/thread';
import { wrapTextWithAnsi } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { highlightedLines } from '../conversation/markdown';
import type { Row } from '../picker/frame';
import { cells } from '../theme';

/** That of the list, which has the selection's mark there. */
export const MARGIN = 2;

export interface DrawnLine {
  readonly line: DiffLine;
  /** Several, if it is wider than the screen. */
  readonly rows: Row[];
}

const MARKS = {
  added: { sign: '+', style: 'green' },
  removed: { sign: '-', style: 'red' },
  context: { sign: ' ', style: 'dim' },
} as const;

/** A file's diff with line numbers. What was added has the colours of its language. */
export function drawDiff({ theme, columns }: TuiContext, { path, diff }: FileDiff): DrawnLine[] {
  const lines = parseDiff(diff);
  const digits = String(lines.reduce((most, line) => Math.max(most, line.oldLine, line.newLine), 0)).length;
  const width = Math.max(columns - MARGIN - digits - 3, 2);
  const texts = lines.map(({ text }) => cells(text));
  // The new version alone is highlighted, since a mix of both may not parse.
  const newText = texts.map((text, index) => (lines[index]?.newLine ? text : '')).join('\n');
  const highlighted = highlightedLines(theme, newText, extname(path).slice(1) || basename(path));
  const hasColours = highlighted.join('\n') !== newText;
  return lines.map((line, index) => {
    const text = texts[index] ?? '';
    if (line.kind === 'hunk' || line.kind === 'remark')
      return { line, rows: [{ text: styled('dim', line.text) }] };
    const { sign, style } = MARKS[line.kind];
    const painted = line.kind === 'added' && hasColours ? (highlighted[index] ?? '') : theme[style](text);
    const number = String(line.newLine || line.oldLine);
    const rows = wrapTextWithAnsi(painted, width).map((piece, row) => ({
      text: styled(style, `${(row === 0 ? number : '').padStart(digits)} ${sign} `),
      painted: piece,
    }));
    return { line, rows };
  });
}
