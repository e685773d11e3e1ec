const ACCEPTABLE_ID = /^[\w-]{1,40}$/;

/** Gives each call of a request an id of its own. An id depends only on the calls before it. */
export class CallIds {
  readonly #used = new Set<string>();

  /** A model gets its own ids back where it can. The rest have nine letters and digits, which even Mistral takes. */
  next(storedId: string, fromSameModel: boolean): string {
    let id = fromSameModel && ACCEPTABLE_ID.test(storedId) ? storedId : '';
    for (let number = this.#used.size; id === '' || this.#used.has(id); number++) {
      id = `c${number.toString(36).padStart(8, '0')}`;
    }
    this.#used.add(id);
    return id;
  }
}

/** A model can make up any name, and providers check the names in history too. */
export function acceptableToolName(name: string): string {
  return name.slice(0, 64).replace(/[^\w-]/g, '_') || 'unnamed';
}
