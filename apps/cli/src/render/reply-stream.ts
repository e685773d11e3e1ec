import { draftKey } from '@coppice/client';
import type { Delta } from '@coppice/protocol';
import { type Screen, styled } from '../screen/screen';

/** Writes replies to stdout as they are drafted. Deltas are best effort, so the committed text has the last word. */
export class ReplyStream {
  readonly #screen: Screen;
  #draft: string | undefined;
  #shown = '';

  constructor(screen: Screen) {
    this.#screen = screen;
  }

  add(delta: Delta): void {
    const draft = draftKey(delta);
    if (draft !== this.#draft) this.giveUp();
    this.#draft = draft;
    this.#show(delta.text);
  }

  commit(text: string): void {
    if (!text.startsWith(this.#shown)) this.giveUp();
    this.#show(text.slice(this.#shown.length));
    this.#finish();
  }

  /** What was shown of the draft will never be committed. */
  giveUp(): void {
    const wasShown = this.#shown !== '';
    this.#finish();
    if (wasShown) this.#screen.note(styled('yellow', 'The unfinished reply above was given up.'));
  }

  #show(text: string): void {
    this.#shown += text;
    // A piece may end between the two halves of a CRLF.
    this.#screen.stream(text.replaceAll('\r', ''));
  }

  #finish(): void {
    this.#screen.endLine();
    this.#draft = undefined;
    this.#shown = '';
  }
}
