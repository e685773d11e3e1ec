import type { ImportWarning } from '@coppice/protocol';

const KEPT_WARNINGS = 20;
/** So that a flood of torn lines doesn't hide the broken chain after them. */
const KEPT_ALIKE = 5;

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
    for (const warning of warnings) {
      if (this.#first.filter(({ problem }) => problem === warning.problem).length >= KEPT_ALIKE) continue;
      this.#first = [...this.#first, warning].sort((a, b) => a.line - b.line).slice(0, KEPT_WARNINGS);
    }
  }
}
