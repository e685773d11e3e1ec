import type { Entry } from '@coppice/protocol';
import { keepEnds, summaryInputOf } from '@coppice/thread';

/** The note that `keepEnds` leaves. */
const CUT_NOTE_BYTES = 100;

/** The conversation as text, handed out oldest first in pieces that fit a request. */
export class Pieces {
  readonly #blocks: string[];
  #taken = 0;

  constructor(entries: readonly Entry[]) {
    this.#blocks = entries.map(summaryInputOf).filter(Boolean);
  }

  get isDone(): boolean {
    return this.#taken === this.#blocks.length;
  }

  /** The same piece is offered until it is accepted. A message that is larger than a piece gives its two ends. */
  next(maxBytes: number): { text: string; accept(): void } {
    const blocks: string[] = [];
    let end = this.#taken;
    for (let room = maxBytes; end < this.#blocks.length; end++) {
      const block = keepEnds(this.#blocks[end] ?? '', maxBytes - CUT_NOTE_BYTES);
      room -= Buffer.byteLength(block) + 2;
      if (room < 0 && blocks.length > 0) break;
      blocks.push(block);
    }
    return { text: blocks.join('\n\n'), accept: () => void (this.#taken = end) };
  }
}
