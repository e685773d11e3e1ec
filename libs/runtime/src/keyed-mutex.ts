/** Runs the work of each key one at a time, in the order in which it came. */
export class KeyedMutex {
  readonly #lastQueued = new Map<string, Promise<unknown>>();

  runExclusive<Result>(key: string, work: () => Promise<Result>): Promise<Result> {
    const result = (this.#lastQueued.get(key) ?? Promise.resolve()).then(work);
    const done: Promise<unknown> = result
      .catch(() => undefined)
      .then(() => this.#lastQueued.get(key) === done && this.#lastQueued.delete(key));
    this.#lastQueued.set(key, done);
    return result;
  }
}
