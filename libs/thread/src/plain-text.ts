import type { SearchHit, Snippet, TextRange } from '@coppice/protocol';

/** The kinds of entry that a model writes. In any other, `*` and `#` are likelier to be code than markdown. */
const MARKDOWN_KINDS = new Set(['assistant-message', 'plan', 'compaction', 'branch-summary']);

// In each pattern the first group is what opens and the third what closes.
const CODE = /(```[\w+-]*(?=\s)|`+(?!`))([^]+?)((?<!`)`+|$)/g;
const PROSE = [
  /(^#{1,6} |(?<=[\s…])#{2,6} )()()/gm,
  /(!?\[)([^[\]\n]+)(\]\([^\s()]+\))/g,
  /(?<![^\s("'…])(\*\*|~~)([^\s/](?:.*?\S)??)(\1)(?![\w/])/g,
  /(?<![^\s("'…])(\*)([\p{L}\p{N}](?:[^*\n]*[^\s*])?)(\*)(?![\w*])/gu,
];

/** The start of a model's text without markdown's signs, for a row that can't render them. */
export function plainStart(markdown: string, length: number): string {
  const text = markdown.slice(0, length);
  const plain = without(text, signsIn(text).flat());
  return markdown.length > length ? `${plain.toWellFormed()}…` : plain;
}

/** The same for a hit. Signs that hold a match stay, such as a link's address. */
export function plainSnippet({ kind, snippet }: SearchHit): Snippet | undefined {
  if (!snippet || !MARKDOWN_KINDS.has(kind)) return snippet;
  const { text, matches } = snippet;
  const isMatched = (sign: TextRange): boolean =>
    matches.some(({ start, end }) => start < sign.end && sign.start < end);
  const signs = signsIn(text)
    .filter((pair) => !pair.some(isMatched))
    .flat();
  const moved = (place: number): number => without(text.slice(0, place), signs).length;
  return {
    text: without(text, signs),
    matches: matches.map(({ start, end }) => ({ start: moved(start), end: moved(end) })),
  };
}

function signsIn(text: string): TextRange[][] {
  const outsideCode = text.replace(CODE, (code) => 'x'.repeat(code.length));
  return [...text.matchAll(CODE), ...PROSE.flatMap((pattern) => [...outsideCode.matchAll(pattern)])].map(
    ({ index, 0: whole, 1: opening = '', 3: closing = '' }) => [
      { start: index, end: index + opening.length },
      { start: index + whole.length - closing.length, end: index + whole.length },
    ],
  );
}

function without(text: string, ranges: readonly TextRange[]): string {
  let kept = '';
  let place = 0;
  for (const { start, end } of [...ranges].sort((a, b) => a.start - b.start)) {
    kept += text.slice(place, Math.max(start, place));
    place = Math.max(end, place);
  }
  return kept + text.slice(place);
}
