import { type Line, styled } from '../screen/screen';

/** Rows in aligned columns, with the first row as their heading. */
export function table(heading: readonly string[], rows: readonly (readonly string[])[]): Line[] {
  const widths = heading.map((title, column) =>
    rows.reduce((width, row) => Math.max(width, row[column]?.length ?? 0), title.length),
  );
  const align = (row: readonly string[]): string =>
    row
      .map((cell, column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd();
  return [styled('dim', align(heading)), ...rows.map(align)];
}

/** The same, without the columns in which no row has anything. */
export function compactTable(heading: readonly string[], rows: readonly (readonly string[])[]): Line[] {
  const used = (cells: readonly string[]): string[] =>
    cells.filter((_, column) => rows.some((row) => row[column]));
  return table(used(heading), rows.map(used));
}

/** Labels beside their values. One with no value is left out. */
export function fields(pairs: Readonly<Record<string, string | undefined>>): Line[] {
  const shown = Object.entries(pairs).filter((pair): pair is [string, string] => Boolean(pair[1]));
  const width = Math.max(...shown.map(([label]) => label.length)) + 2;
  return shown.map(([label, value]) => [styled('dim', label.padEnd(width)), value]);
}
