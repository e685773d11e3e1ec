import { createHash } from 'node:crypto';
import { required } from '@coppice/protocol';

/** Seeded choices. Each name has its own sequence, so one actor's timing doesn't change another's choices. */
export class Dice {
  #rolls = 0;
  readonly #seed: number;
  readonly #name: string;

  constructor(seed: number, name: string) {
    this.#seed = seed;
    this.#name = name;
  }

  /** A whole number from `min` to `max`, both included. */
  between(min: number, max: number): number {
    const roll = createHash('sha256')
      .update(`${this.#seed} ${this.#name} ${this.#rolls++}`)
      .digest();
    return min + (roll.readUInt32BE() % (max - min + 1));
  }

  percent(chance: number): boolean {
    return this.between(1, 100) <= chance;
  }

  pick<Item>(items: readonly Item[]): Item {
    return required(items[this.between(0, items.length - 1)], 'an item');
  }

  shuffled<Item>(items: readonly Item[]): Item[] {
    const rest = [...items];
    return items.flatMap(() => rest.splice(this.between(0, rest.length - 1), 1));
  }
}
