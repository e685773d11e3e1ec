import { hashKeys, type Term, wordsOf } from './terms';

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
  return keys.size > 0 ? { keys, hashes: hashKeys(keys) } : undefined;
}
