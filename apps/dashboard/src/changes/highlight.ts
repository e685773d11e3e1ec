import { type Html, renderCodeLines } from '@coppice/markup';
import type { DiffLine } from '@coppice/thread';

/** Each side of a hunk is highlighted as one text, since a line alone doesn't say that it is within a comment. */
export function highlightDiff(lines: readonly DiffLine[], language: string): Map<DiffLine, Html | undefined> {
  const hunks: DiffLine[][] = [[]];
  for (const line of lines) {
    if (line.kind === 'hunk') hunks.push([]);
    else hunks.at(-1)?.push(line);
  }
  const sides = hunks.flatMap((hunk) => [
    hunk.some(({ kind }) => kind === 'removed') ? hunk.filter(({ oldLine }) => oldLine > 0) : [],
    hunk.filter(({ newLine }) => newLine > 0),
  ]);
  return new Map(
    sides.flatMap((side) => {
      const markup = renderCodeLines(
        side.map(({ text }) => text),
        language,
      );
      return side.map((line, index) => [line, markup[index]] as const);
    }),
  );
}
