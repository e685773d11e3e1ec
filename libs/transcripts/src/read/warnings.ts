import type { ImportWarning } from '@coppice/protocol';

const KEPT_WARNINGS = 20;

/** The first warnings of a file, and how many there were in all. */
export class Warnings {
  #first: ImportWarning[] = [];
  #count = 0;

  get first(): readonly ImportWarning[] {
    return this.#first;
  }

  get count(): number {
    return this.#count;
  }

  /** `count` is larger where `warnings` are only the first of their kind. */
  add(warnings: readonly ImportWarning[], count = warnings.length): void {
    this.#count += count;
    this.#first = [...this.#first, ...warnings].sort((a, b) => a.line - b.line).slice(0, KEPT_WARNINGS);
  }
}
