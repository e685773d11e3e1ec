import type { Component, TUI } from '@earendil-works/pi-tui';
import type { CloseDialog } from '../context';

/** The composer's place, which the latest open dialog takes. */
export class Dialogs {
  readonly #open: Component[] = [];

  constructor(
    private readonly screen: TUI,
    private readonly composer: Component,
  ) {
    screen.setFocus(composer);
  }

  get isOpen(): boolean {
    return this.#open.length > 0;
  }

  get front(): Component {
    return this.#open.at(-1) ?? this.composer;
  }

  show<Result>(create: (close: CloseDialog<Result>) => Component): Promise<Result> {
    return new Promise((resolve) => {
      const dialog = create((result, passedKey) => {
        if (this.#open.includes(dialog)) this.#open.splice(this.#open.indexOf(dialog), 1);
        this.#focus();
        if (passedKey !== undefined) this.front.handleInput?.(passedKey);
        resolve(result);
      });
      this.#open.push(dialog);
      this.#focus();
    });
  }

  #focus(): void {
    this.screen.setFocus(this.front);
    this.screen.requestRender();
  }
}
