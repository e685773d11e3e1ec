import { crc32 } from 'node:zlib';

/** Scripts that don't part their words with spaces, or that join particles to them. Each character is a word. */
const UNSPACED = String.raw`[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{sc=Hang}\p{sc=Thai}\p{sc=Lao}\p{sc=Khmr}\p{sc=Mymr}]`;
const MAX_WORD_LENGTH = 200;
const WORD = new RegExp(
  [
    // With its marks, the half-width voicing signs, and the rest of a decomposed Hangul syllable.
    String.raw`([${UNSPACED}&&[\p{L}\p{N}]][\p{M}\uff9e\uff9f\u1160-\u11ff]{0,8})`,
    String.raw`[[\p{L}\p{N}]--${UNSPACED}][[[\p{L}\p{N}_]--${UNSPACED}]\p{M}]{0,${MAX_WORD_LENGTH - 1}}`,
    String.raw`\p{Extended_Pictographic}`,
  ].join('|'),
  'gv',
);
/** `XMLHttp_utf8Reader` has XML, Http, utf8 and Reader. */
const PART = /\p{Lu}+s?(?!\p{Ll})\p{N}*|\p{Lu}?[^\p{Lu}_]+/gu;
const HAS_PARTS = /_|.\p{Lu}/u;
/** What holds a path, an address or a qualified name together. */
const JOINER = /^_*[/\\.:@-]{1,3}_*$/;
/** Without one of these, a word is spelt as its key is, but for letter case. */
const CHANGED_BY_FOLDING = '_|[^ -~]';
const MAX_PARTS_IN_A_RUN = 5;
/** Anything longer is encoded data, whose parts mean nothing. */
const MAX_IDENTIFIER_LENGTH = 100;
const MAYBE_ENCODED = /[A-Za-z\d+/]{60,4096}/g;
/** Base64 has 40% capitals; a long path of class names has far fewer. */
const ENCODED_CAPITALS = { least: 0.25, most: 0.6 };

/** Something that a text can be found by, and where it stands there. */
export interface Term {
  readonly key: string;
  readonly start: number;
  readonly end: number;
}

/** The words of a text, each with its link to the one before if they are joined, as in a path or in Chinese. */
function* wordsOf(text: string): Generator<{ word: Term; link?: Term }> {
  let last: { word: Term; isUnspaced: boolean } | undefined;
  for (const { 0: written, 1: character, index: start } of text.matchAll(WORD)) {
    const word = { key: fold(written), start, end: start + written.length };
    const isUnspaced = character !== undefined;
    const gap = text.slice(last?.word.end, start);
    if (last && gap !== ' ' && (gap === '' ? isUnspaced && last.isUnspaced : JOINER.test(gap)))
      yield { word, link: { key: `${last.word.key} ${word.key}`, start: last.word.start, end: word.end } };
    else yield { word };
    last = { word, isUnspaced };
  }
}

/** Words, links, and the runs of an identifier's parts. A query needs no parts, so its letter case never matters. */
export function* termsOf(text: string): Generator<Term> {
  const encoded = encodedRangesOf(text).reverse();
  for (const { word, link } of wordsOf(text)) {
    if (link) yield link;
    yield word;
    while ((encoded.at(-1)?.end ?? Infinity) <= word.start) encoded.pop();
    const isEncoded = (encoded.at(-1)?.start ?? Infinity) <= word.start;
    const written = text.slice(word.start, word.end);
    if (!isEncoded && written.length <= MAX_IDENTIFIER_LENGTH && HAS_PARTS.test(written))
      yield* runsOf(written, word.start);
  }
}

/** Those of `termsOf` that have one of these keys. No term spans a space, so most of a text needn't be parsed. */
export function findTerms(text: string, keys: ReadonlySet<string>): Term[] {
  const plainWords = [...keys].flatMap((key) => /^[a-z\d]+/.exec(key) ?? []);
  const clue = new RegExp([...plainWords, CHANGED_BY_FOLDING].join('|'), 'gi');
  const found: Term[] = [];
  for (let match = clue.exec(text); match; match = clue.exec(text)) {
    const from = text.lastIndexOf(' ', match.index) + 1;
    clue.lastIndex = text.indexOf(' ', match.index) + 1 || text.length;
    for (const { key, start, end } of termsOf(text.slice(from, clue.lastIndex)))
      if (keys.has(key)) found.push({ key, start: from + start, end: from + end });
  }
  return found;
}

/** Taken for identifiers, base64 would make an index of forty times its size. */
function encodedRangesOf(text: string): { start: number; end: number }[] {
  return [...text.matchAll(MAYBE_ENCODED)].flatMap(({ 0: run, index: start }) => {
    const capitals = run.replace(/[^A-Z]/g, '').length / run.length;
    const isEncoded = capitals >= ENCODED_CAPITALS.least && capitals <= ENCODED_CAPITALS.most;
    return isEncoded ? [{ start, end: start + run.length }] : [];
  });
}

function* runsOf(identifier: string, offset: number): Generator<Term> {
  const parts = [...identifier.matchAll(PART)];
  for (const [first, { index: start }] of parts.entries()) {
    for (const last of parts.slice(first, first + MAX_PARTS_IN_A_RUN)) {
      const end = last.index + last[0].length;
      yield { key: fold(identifier.slice(start, end)), start: offset + start, end: offset + end };
    }
  }
}

/** One spelling for all that differ only in case, width, accents or underscores. */
function fold(word: string): string {
  if (/^[a-z\d]+$/i.test(word)) return word.toLowerCase();
  return word
    .normalize('NFKD')
    .toLowerCase()
    .toUpperCase()
    .toLowerCase()
    .replace(/[\u0300-\u036f_]|\p{Variation_Selector}/gu, '');
}

/** Two keys may share a hash, so a match is checked against its text. */
export function hashKey(key: string): number {
  return crc32(key) | 0;
}

/** What each byte adds to a CRC-32. */
const CRC_STEPS = Int32Array.from({ length: 256 }, (_, byte) => ~crc32(Uint8Array.of(byte), 0xffffffff));

const isCapital = (code: number): boolean => code >= 0x41 && code <= 0x5a;
const isSmallOrDigit = (code: number): boolean =>
  (code >= 0x61 && code <= 0x7a) || (code >= 0x30 && code <= 0x39);

/**
 * The hashes of the keys of `termsOf`, some more than once. Most of a text is plain words, perhaps with a capital
 * first and a comma or a full stop after. Those are hashed where they stand, since making a string of each would
 * double the time of indexing.
 */
export function hashesOf(text: string): number[] {
  const hashes: number[] = [];
  const others: string[] = [];
  for (let start = 0, end: number; start < text.length; start = end + 1) {
    end = text.indexOf(' ', start);
    if (end < 0) end = text.length;
    const wordEnd = text[end - 1] === ',' || text[end - 1] === '.' ? end - 1 : end;
    let crc = -1;
    let at = start;
    for (; at < wordEnd; at++) {
      let code = text.charCodeAt(at);
      if (at === start && isCapital(code)) code += 0x20;
      if (!isSmallOrDigit(code)) break;
      crc = (CRC_STEPS[(crc ^ code) & 0xff] ?? 0) ^ (crc >>> 8);
    }
    if (at < wordEnd || at - start > MAX_WORD_LENGTH) others.push(text.slice(start, end));
    else if (at > start) hashes.push(~crc);
  }
  for (const { key } of termsOf(others.join(' '))) hashes.push(hashKey(key));
  return hashes;
}

/** As a Postgres array. */
export function packHashes(hashes: readonly number[]): string {
  return `{${[...new Set(hashes)].join()}}`;
}

export interface Query {
  /** A text matches if it has a term for each. */
  readonly keys: ReadonlySet<string>;
  readonly hashes: string;
}

/** A link stands for both its words, and is rarer than either. */
export function parseQuery(text: string): Query | undefined {
  const words = [...wordsOf(text)];
  const terms = words.flatMap(({ word, link }, index): Term[] => {
    if (link) return [link];
    return words[index + 1]?.link ? [] : [word];
  });
  const keys = new Set(terms.map(({ key }) => key));
  return keys.size > 0 ? { keys, hashes: packHashes([...keys].map(hashKey)) } : undefined;
}
