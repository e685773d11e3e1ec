import { CURSOR_MARKER, Input, truncateToWidth } from '@earendil-works/pi-tui';
import { cells } from '../theme';

const asPaste = (text: string): string => `\x1b[200~${cells(text)}\x1b[201~`;

/** One line of text, which holds nothing that a terminal would obey. */
export class TextField {
  readonly #input = new Input();

  constructor(
    text = '',
    private readonly isSecret = false,
  ) {
    this.#input.focused = true;
    // Unlike setting the value, this leaves the cursor at its end.
    if (text) this.#input.handleInput(asPaste(text.replaceAll('\n', ' ')));
  }

  get text(): string {
    return this.#input.getValue();
  }

  handleInput(data: string): void {
    this.#input.handleInput(data);
    this.#input.setValue(cells(this.text));
  }

  render(width: number): string[] {
    const lines = this.isSecret
      ? [`> ${'•'.repeat(Math.min(this.text.length, 24))}${CURSOR_MARKER}\x1b[7m \x1b[27m`]
      : this.#input.render(width);
    return lines.map((line) => truncateToWidth(line, width, ''));
  }
}
