import { Recent } from '../recent';
import type { Fields } from '../records';
import { idOf, textOf } from '../shape';

const REMEMBERED_RECORDS = 5000;
const LONGEST_SUMMARY_CHARACTERS = 1000;

/** Picks a title: the user's, else the model's, else a summary that is of this file and not of another. */
export class Titles {
  readonly #seen = new Recent<true>(REMEMBERED_RECORDS);
  /** By the record that each names, until that comes. */
  readonly #summaries = new Recent<string>(REMEMBERED_RECORDS);
  #custom = '';
  #generated = '';
  #summary = '';

  get best(): string {
    return this.#custom || this.#generated || this.#summary;
  }

  see({ type, uuid, customTitle, aiTitle, summary, leafUuid }: Fields): void {
    if (type === 'custom-title') this.#custom = textOf(customTitle);
    if (type === 'ai-title') this.#generated = textOf(aiTitle);
    if (type === 'summary' && textOf(summary).length <= LONGEST_SUMMARY_CHARACTERS) {
      if (this.#seen.get(idOf(leafUuid))) this.#summary = textOf(summary);
      else this.#summaries.set(idOf(leafUuid), textOf(summary));
    }
    const id = idOf(uuid);
    if (id === '') return;
    this.#seen.set(id, true);
    this.#summary = this.#summaries.get(id) ?? this.#summary;
  }
}
