export const OPEN = '<think>';
export const CLOSE = '</think>';

export interface Piece {
  readonly kind: 'text' | 'reasoning';
  readonly text: string;
}

/** A server that doesn't parse its model's reasoning leaves it at the start of the text, in tags. This splits the two. */
export class ThinkTags {
  #state: 'before' | 'inside' | 'after' | 'text' = 'before';
  /** What may yet turn out to be part of a tag. */
  #held = '';

  add(delta: string): Piece[] {
    const text = this.#held + delta;
    this.#held = '';
    switch (this.#state) {
      case 'before': {
        const start = text.trimStart();
        if (start.startsWith(OPEN)) return this.#enter('inside', start.slice(OPEN.length));
        if (!OPEN.startsWith(start)) return this.#enter('text', text);
        this.#held = text;
        return [];
      }
      case 'inside': {
        const end = text.indexOf(CLOSE);
        if (end >= 0)
          return [
            { kind: 'reasoning', text: text.slice(0, end) },
            ...this.#enter('after', text.slice(end + CLOSE.length)),
          ];
        const tail = text.slice(Math.max(0, text.lastIndexOf('<')));
        this.#held = CLOSE.startsWith(tail) ? tail : '';
        return [{ kind: 'reasoning', text: text.slice(0, text.length - this.#held.length) }];
      }
      case 'after':
        return text.trim() === '' ? [] : this.#enter('text', text.trimStart());
      case 'text':
        return [{ kind: 'text', text }];
    }
  }

  /** What was held back, once no more will come. */
  flush(): Piece[] {
    const text = this.#held;
    this.#held = '';
    return [{ kind: this.#state === 'inside' ? 'reasoning' : 'text', text }];
  }

  #enter(state: 'inside' | 'after' | 'text', rest: string): Piece[] {
    this.#state = state;
    return this.add(rest);
  }
}
