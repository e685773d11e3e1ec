import type { Line } from '../../screen/screen';
import { clip, type Theme } from '../theme';

/** All that decides how a block is drawn. A change makes a new one. */
export interface Look {
  readonly theme: Theme;
  readonly width: number;
  readonly isExpanded: boolean;
  /** The key that unfolds, for hints. */
  readonly expandKey: string;
}

export type Draw = (look: Look) => string[];

/** A stretch of the conversation, drawn again only when it or the look has changed. */
export class Block {
  #draw: Draw;
  #drawn: { look: Look; rows: string[] } | undefined;

  constructor(draw: Draw) {
    this.#draw = draw;
  }

  replace(draw: Draw): void {
    this.#draw = draw;
    this.#drawn = undefined;
  }

  rows(look: Look): string[] {
    if (this.#drawn?.look !== look)
      this.#drawn = { look, rows: this.#draw(look).map((row) => clip(row, look.width)) };
    return this.#drawn.rows;
  }
}

export function drawLines(lines: readonly Line[]): Draw {
  return ({ theme, width }) => lines.flatMap((line) => theme.wrap(line, width));
}
