/** Markup in which all outside text has been escaped. `String()` gives its source. */
export class Html {
  readonly #source: string;

  constructor(source: string) {
    this.#source = source;
  }

  toString(): string {
    return this.#source;
  }
}

type Piece = Html | string | number | false | undefined | readonly Piece[];

const ENTITIES: Readonly<Record<string, string>> = {
  '&': '&amp;',
  '<': '&lt;',
  '>': '&gt;',
  '"': '&quot;',
  "'": '&#39;',
};

/** Controls but for tab and newline, and the marks that reorder text so that it reads as something else. */
const UNSEEN = /[^\P{Cc}\t\n]|[\u202a-\u202e\u2066-\u2069]/gu;
const SPELLINGS: Record<number, string> = {};
const SLICE_CHARACTERS = 65_536;

/** A template whose strings stay text, in an element or in a quoted attribute. */
export function html(markup: TemplateStringsArray, ...pieces: Piece[]): Html {
  return new Html(markup.reduce((source, next, index) => source + sourceOf(pieces[index - 1]) + next));
}

export function showControls(text: string): string {
  return replaceCharacters(text.replaceAll('\r\n', '\n'), UNSEEN, spelled);
}

function spelled(character: string): string {
  return (SPELLINGS[character.charCodeAt(0)] ??=
    `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** A slice at a time: `replace` first lists every match, and millions of them take seconds and hundreds of MB. */
function replaceCharacters(text: string, pattern: RegExp, replace: (character: string) => string): string {
  const slices: string[] = [];
  for (let start = 0; start < text.length; start += SLICE_CHARACTERS)
    slices.push(text.slice(start, start + SLICE_CHARACTERS).replace(pattern, replace));
  return slices.join('');
}

function sourceOf(piece: Piece): string {
  if (piece === false || piece === undefined) return '';
  if (piece instanceof Html) return piece.toString();
  if (typeof piece === 'object') return piece.map(sourceOf).join('');
  return replaceCharacters(showControls(String(piece)), /[&<>"']/g, (character) => ENTITIES[character] ?? '');
}
