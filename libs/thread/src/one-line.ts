/** The start of a text, on one line. Its cost doesn't follow the length of the text. */
export function oneLine(text: string, width: number): string {
  const start = text.trimStart();
  const characters = [
    ...start
      .slice(0, width * 8)
      .replace(/\s+/g, ' ')
      .trimEnd(),
  ];
  const isWhole = characters.length <= width && start.length <= width * 8;
  return isWhole ? characters.join('') : `${characters.slice(0, width - 1).join('')}…`;
}
