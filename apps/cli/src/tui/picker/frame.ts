import { truncateToWidth, visibleWidth } from '@earendil-works/pi-tui';
import type { Line } from '../../screen/screen';
import { cells, type Theme } from '../theme';

export interface Row {
  readonly text: Line;
  /** Follows the text. It is printable and painted already. */
  readonly painted?: string;
  /** Dim, at the right edge. It gives way first on a narrow screen. */
  readonly aside?: string;
  /** Greyed out, and can't be chosen. */
  readonly disabled?: boolean;
}

/** Past this, an aside would be too far from its text for the eye to follow. */
const WIDEST_ALIGNED_TEXT = 80;
const NARROWEST_TEXT = 28;
const HINT_GAP = ' · ';

const fit = (text: string, width: number): string => truncateToWidth(text, Math.max(width, 0), '…');
const onOneLine = (text: string): string => text.replaceAll('\n', ' ');

export function fitLine(theme: Theme, width: number, line: Line): string {
  return fit(onOneLine(theme.line(line)), width);
}

/** As in `── Title ───────── 3/50 ──`. */
export function ruleLine(theme: Theme, width: number, title = '', corner = ''): string {
  const end = corner && ` ${corner} ──`;
  const shown = fit(onOneLine(cells(title)), width - visibleWidth(end) - 5);
  const start = shown && `${theme.dim('──')} ${theme.bold(shown)} `;
  return fit(start + theme.dim('─'.repeat(Math.max(width - visibleWidth(start + end), 0)) + end), width);
}

/** The rows' asides share a column. */
export function rowLines(theme: Theme, width: number, rows: readonly Row[], selectedIndex: number): string[] {
  const parts = rows.map(({ text, painted = '', aside = '' }) => ({
    text: onOneLine(theme.line(text) + painted),
    aside: onOneLine(cells(aside)),
  }));
  const widest = (part: 'text' | 'aside'): number =>
    Math.max(0, ...parts.map((row) => visibleWidth(row[part])));
  const column = Math.min(
    widest('text'),
    WIDEST_ALIGNED_TEXT,
    Math.max(width - 4 - widest('aside'), NARROWEST_TEXT),
  );
  return parts.map(({ text, aside }, index) => {
    const isSelected = index === selectedIndex;
    const shown = aside ? truncateToWidth(text, column, '…', true) : text;
    const painted = rows[index]?.disabled ? theme.dim(shown) : isSelected ? theme.bold(shown) : shown;
    return fit(`${isSelected ? theme.cyan('❯') : ' '} ${painted}${aside && `  ${theme.dim(aside)}`}`, width);
  });
}

/** A line breaks only between hints. */
export function hintLines(theme: Theme, width: number, hints: readonly string[]): string[] {
  const lines: string[] = [];
  for (const hint of hints) {
    const joined = `${lines.at(-1)}${HINT_GAP}${hint}`;
    if (lines.length > 0 && visibleWidth(joined) <= width) lines[lines.length - 1] = joined;
    else lines.push(hint);
  }
  return lines.map((line) => fit(theme.dim(line), width));
}
