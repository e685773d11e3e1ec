/** What to call, last first, when a command has ended. */
export type CleanUps = (() => unknown)[];

/** Values that commands share. Each is closed once none has used it for a while. */
export class Shared<Value> {
  readonly #held = new Map<string, { value: Value; users: number; idle?: NodeJS.Timeout }>();
  readonly #idleMs: number;
  readonly #close: (value: Value) => void;

  constructor(idleMs: number, close: (value: Value) => void) {
    this.#idleMs = idleMs;
    this.#close = close;
  }

  peek(key: string): Value | undefined {
    return this.#held.get(key)?.value;
  }

  use(key: string, open: () => Value, cleanUps: CleanUps): Value {
    const held = this.#held.get(key) ?? { value: open(), users: 0 };
    this.#held.set(key, held);
    held.users++;
    clearTimeout(held.idle);
    cleanUps.push(() => {
      if (--held.users === 0 && this.#held.get(key) === held)
        held.idle = setTimeout(() => this.close(key), this.#idleMs).unref();
    });
    return held.value;
  }

  close(key: string): void {
    const held = this.#held.get(key);
    this.#held.delete(key);
    clearTimeout(held?.idle);
    if (held) this.#close(held.value);
  }

  closeAll(): void {
    for (const key of this.#held.keys()) this.close(key);
  }
}
