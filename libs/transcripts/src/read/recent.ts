/** A map that forgets its oldest keys, so that what a reader remembers doesn't grow with the file. */
export class Recent<Value> {
  readonly #capacity: number;
  #newer = new Map<string, Value>();
  #older = new Map<string, Value>();

  /** It holds at least the last `capacity` keys, and at most twice that. */
  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  get(key: string): Value | undefined {
    return this.#newer.get(key) ?? this.#older.get(key);
  }

  set(key: string, value: Value): void {
    if (this.#newer.size >= this.#capacity)
      [this.#older, this.#newer] = [this.#newer, new Map<string, Value>()];
    this.#newer.set(key, value);
  }

  clear(): void {
    this.#newer.clear();
    this.#older.clear();
  }
}
