import { LRUCache } from 'lru-cache';
import { CLOSE, OPEN, type Piece } from './think-tags';

/** Fenced blocks and inline spans that are closed. */
const CODE = /^[ \t]*(`{3,}|~{3,}).*\n[^]*?^[ \t]*\1|(`+)[^`\n]+\2/gm;
const OPEN_CODE = /^[ \t]*(```|~~~)|`.*(?![^])/m;
/** What comes before a tag that is written about: a space, an opening quote or bracket, or a line that announces it. */
const MENTION = /([ \t]|(^|[\s=,:]|[([{])["'“‘*/]+|[([{]|:\s*)$/;
const MENTION_CHARACTERS = 16;

/** The models whose last whole reply began inside its reasoning. */
const prefilling = new LRUCache<string, true>({ max: 256 });

/**
 * Some chat templates write `<think>` into the prompt, so the text is reasoning up to a lone `</think>`. That shows only
 * once the tag has come, so a reply is streamed as the model's last one turned out, and stored as it turns out itself.
 */
export class PrefilledThink {
  readonly #model: string;
  readonly #isExpected: boolean;
  #text = '';
  #closeAt = -1;
  #searchFrom = 0;
  #hasShownAnswer = false;

  constructor(model: string) {
    this.#model = model;
    this.#isExpected = prefilling.has(model);
  }

  /** Takes the next piece of the text, and gives what to show of it. */
  add(delta: string): Piece[] {
    const start = this.#text.length;
    this.#text += delta;
    if (this.#closeAt < 0 && delta.includes('>')) this.#findClose();
    const kind = this.#isExpected ? 'reasoning' : 'text';
    if (this.#closeAt < 0) return [{ kind, text: delta }];

    const before = { kind, text: delta.slice(0, Math.max(0, this.#closeAt - start)) } as const;
    // What was shown as text won't be stored as text, so clients show the stored answer afresh.
    if (!this.#isExpected) return [before];
    const after = delta.slice(Math.max(0, this.#closeAt + CLOSE.length - start));
    const answer = this.#hasShownAnswer ? after : after.trimStart();
    this.#hasShownAnswer ||= answer !== '';
    return [before, { kind: 'text', text: answer }];
  }

  /** The reply's reasoning and answer, or undefined if all of its text is the answer. */
  conclude({
    isCut,
    hasCalls,
  }: {
    isCut: boolean;
    hasCalls: boolean;
  }): { reasoning: string; answer: string } | undefined {
    if (this.#closeAt < 0) {
      if (isCut) return this.#isExpected ? { reasoning: this.#text, answer: '' } : undefined;
      prefilling.delete(this.#model);
      return undefined;
    }
    const answer = this.#text.slice(this.#closeAt + CLOSE.length).trimStart();
    // An answer may end in the tag.
    if (answer === '' && !hasCalls && !isCut && !this.#isExpected) return undefined;
    prefilling.set(this.#model, true);
    return { reasoning: this.#text.slice(0, this.#closeAt), answer };
  }

  #findClose(): void {
    for (let at; (at = this.#text.indexOf(CLOSE, this.#searchFrom)) >= 0;) {
      this.#searchFrom = at + CLOSE.length;
      const before = this.#text.slice(0, at);
      if (MENTION.test(before.slice(-MENTION_CHARACTERS))) continue;
      const prose = before.replace(CODE, '');
      if (prose.includes(OPEN) || OPEN_CODE.test(prose)) continue;
      this.#closeAt = at;
      return;
    }
  }
}
