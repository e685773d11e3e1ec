import { VERSION } from '@coppice/protocol';
import type { Component } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import type { Surroundings } from '../context';
import type { Dispatch } from '../input/dispatch';
import { keyName } from '../keys/bindings';
import { clip } from '../theme';
import type { Dialogs } from './dialogs';
import { footerRows } from './footer';
import { queueRows } from './queue-rows';
import type { SessionPane } from './session-pane';
import { StatusLine } from './status-line';

/** The editor can't wrap a wide character into less than its own width, so a narrower screen shows a cut page. */
const NARROWEST = 12;

export interface PageParts {
  readonly pane: SessionPane;
  readonly dispatch: Dispatch;
  readonly dialogs: Dialogs;
  /** Takes the footer's place while it isn't empty. */
  readonly hint: () => string;
}

/** The whole screen: the conversation, which scrolls into the terminal's own history, and the controls below it. */
export class Page implements Component {
  /** For the footer, until the session has a model of its own. */
  defaultModel = '';
  readonly #status: StatusLine;
  #above: { width: number; rows: string[] } | undefined;
  #onFinished: (() => void) | undefined;

  constructor(
    private readonly around: Surroundings,
    private readonly parts: PageParts,
  ) {
    this.#status = new StatusLine(around, parts.pane);
  }

  /** Resolves once a last frame has left only the conversation. */
  finish(): Promise<void> {
    this.around.screen.requestRender();
    return new Promise((resolve) => (this.#onFinished = resolve));
  }

  invalidate(): void {}

  render(width: number): string[] {
    if (width < NARROWEST) return this.render(NARROWEST).map((row) => clip(row, width));
    const { theme, screen } = this.around;
    const { pane, dialogs, hint } = this.parts;
    if (this.#onFinished) {
      this.#onFinished();
      return this.#conversationRows(width);
    }
    const footer = footerRows(theme, pane.current, this.defaultModel, width);
    if (hint()) footer[0] = theme.yellow(hint());
    const below = ['', ...dialogs.front.render(width), ...footer].map((row) => clip(row, width));
    // A change that is out of sight would make the whole screen be drawn again.
    const isOutOfSight = dialogs.isOpen && below.length >= screen.terminal.rows - 1;
    if (!isOutOfSight || this.#above?.width !== width)
      this.#above = { width, rows: this.#conversationRows(width).concat(this.#liveRows(width)) };
    return this.#above.rows.concat(below);
  }

  #conversationRows(width: number): string[] {
    const { theme, keys } = this.around;
    const { pane } = this.parts;
    const hints = `/help · @ files · ! shell · ${keyName(keys, 'app.exit')} leaves`;
    const heading = pane.current.live?.hasEarlier
      ? styled('dim', '… /earlier shows more of this thread')
      : [styled('bold', 'Coppice'), styled('dim', ` ${VERSION} · ${hints}`)];
    return [clip(theme.line(heading), width)].concat(pane.conversation.rows(pane.lookAt(width)));
  }

  #liveRows(width: number): string[] {
    const { pane, dispatch } = this.parts;
    const look = pane.lookAt(width);
    return [
      ...dispatch.shell.rows(look),
      ...pane.questions.rows(look),
      ...this.#status.rows(width, dispatch.shell.startedAt),
      ...queueRows(this.around, pane, dispatch.backlog, width),
    ].map((row) => clip(row, width));
  }
}
