import { type Finding, findPrivateKeys, findShapes, isCommonplace, openValueStart, withTag } from './shapes';

/** A value that no result may show, and the name that its mask gives it. */
export interface KnownSecret {
  readonly name: string;
  readonly value: string;
}

const MASK = /\[masked:[\w.-]+\]/g;
/** A shorter value counts only as a whole word, since it could be part of another by chance. */
const DISTINCT_LENGTH = 12;
/** A word that has no letter, or only those of prose, gives away no more of a key than its prefix. */
const HARMLESS_WORD = /^(?:[A-Z]?[a-z]{0,12}[.:?!]*|[^A-Za-z]*)$/;

export function masksIn(text: string): string[] {
  return text.match(MASK) ?? [];
}

/** Replaces secrets with masks such as `[masked:NPM_TOKEN]`: the values that it is given, and well-known shapes. */
export class Masker {
  /** Each form that a known value can take in a text, with its name. */
  readonly #names = new Map<string, string>();
  readonly #findByShape: (text: string) => Finding[];

  constructor(
    readonly known: readonly KnownSecret[],
    findByShape = findShapes,
  ) {
    this.#findByShape = findByShape;
    const taken = new Set<string>();
    for (const { name, value } of known) {
      const forms = formsOf(value).filter((form) => !this.#names.has(form));
      if (forms.length === 0) continue;
      // Two files may give one variable different values.
      const distinct = (taken.has(name) ? withTag(name, value) : name).replace(/[^\w.-]/g, '-');
      taken.add(name);
      for (const form of forms) this.#names.set(form, distinct);
    }
  }

  with(more: readonly KnownSecret[]): Masker {
    return new Masker([...this.known, ...more], this.#findByShape);
  }

  mask(text: string): string {
    return this.view(text)(0, text.length);
  }

  /** Gives parts of a text, masked in the light of all of it. A secret's mask is in the part where it begins. */
  view(text: string): (from: number, to: number) => string {
    const findings = this.find(text);
    return (from, to) => {
      let shown = '';
      let position = from;
      for (const { start, end, name } of findings) {
        if (end <= from || start >= to) continue;
        if (start >= from) shown += text.slice(position, start) + maskOf(name);
        position = end;
      }
      return shown + text.slice(position, to);
    };
  }

  /** For excerpts of these files, such as a diff, in which the body of a private key may lack its header. */
  withKeysIn(...files: readonly string[]): Masker {
    const masker = new Masker(this.known);
    for (const file of files) {
      for (const { start, end, name } of findPrivateKeys(file))
        masker.#names.set(file.slice(start, end), name);
    }
    return masker;
  }

  /** Turns each mask in `text` back into the secret that it stands for in `file`. Throws if it can't. */
  restore(text: string, file: string): string {
    if (masksIn(text).length === 0) return text;
    const values = new Map<string, Set<string>>();
    const add = (mask: string, value: string): unknown =>
      values.set(mask, (values.get(mask) ?? new Set<string>()).add(value));
    for (const { start, end, name } of this.find(file)) add(maskOf(name), file.slice(start, end));
    // A file may speak of masks, and then they are its own text.
    for (const mask of masksIn(file)) add(mask, mask);
    return text.replace(MASK, (mask) => {
      const [value, another] = values.get(mask) ?? [];
      if (value !== undefined && another === undefined) return value;
      throw new Error(
        value === undefined
          ? `${mask} stands for a secret that this file doesn't hold, so nothing was written. If it did, read it again. Otherwise refer to the secret by a variable, copy it with a command, or ask the user to put it in.`
          : `${mask} stands for several secrets in this file, so nothing was written. Use edit, on text that has no mask in it.`,
      );
    });
  }

  /** How much of a text that will go on can be shown now: not an end that may turn out to begin a secret. */
  settledLength(text: string): number {
    let length = text.length;
    while (length > 0 && !/\s/.test(text.charAt(length - 1))) length--;
    const isInKey = text.lastIndexOf('-----BEGIN ') > text.lastIndexOf('-----END ');
    const valueStart = openValueStart(text.slice(0, length));
    if (valueStart !== undefined) length = valueStart;
    else if (!isInKey && HARMLESS_WORD.test(text.slice(length))) length = text.length;
    for (const form of this.#names.keys()) {
      for (let start = Math.max(0, text.length - form.length + 1); start < length; start++) {
        if (text[start] !== form[0] || !form.startsWith(text.slice(start))) continue;
        if (text.length - start > 2 || !isWordCharacter(text[start - 1])) length = start;
      }
    }
    return length;
  }

  /** In order, with those that overlap joined. */
  find(text: string): Finding[] {
    const all = [...this.#findKnown(text), ...this.#findByShape(text)].sort(
      (a, b) => a.start - b.start || b.end - a.end,
    );
    const joined: Finding[] = [];
    for (const finding of all) {
      const last = joined.at(-1);
      if (!last || finding.start >= last.end) joined.push(finding);
      else if (finding.end > last.end) joined[joined.length - 1] = { ...last, end: finding.end };
    }
    return joined;
  }

  *#findKnown(text: string): Generator<Finding> {
    for (const [form, name] of this.#names) {
      for (let start = text.indexOf(form); start >= 0; start = text.indexOf(form, start + form.length)) {
        const end = start + form.length;
        const isInWord = isWordCharacter(text[start - 1]) || isWordCharacter(text[end]);
        if (form.length >= DISTINCT_LENGTH || !isInWord) yield { start, end, name };
      }
    }
  }
}

/** For what the user has chosen to let through. */
export const NO_MASKS: Masker = new Masker([], () => []);

export function maskOf(name: string): string {
  return `[masked:${name}]`;
}

function isWordCharacter(character = ''): boolean {
  return /[A-Za-z\d]/.test(character);
}

/** As it is, in JSON and in a URL. A value of several lines is masked line by line, but for its short ones. */
function formsOf(value: string): string[] {
  const lines = value.trim().split(/\s*[\r\n]\s*/);
  return lines
    .filter((line) => lines.length === 1 || (line.length >= 2 * DISTINCT_LENGTH && !line.startsWith('-----')))
    .filter((line) => !isCommonplace(line))
    .flatMap((line) => [line, JSON.stringify(line).slice(1, -1), encodeURIComponent(line.toWellFormed())]);
}
