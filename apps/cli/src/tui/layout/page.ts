import { VERSION } from '@coppice/protocol';
import type { Component, TUI } from '@earendil-works/pi-tui';
import { styled } from '../../screen/screen';
import type { CloseDialog, TuiServices } from '../context';
import type { InputRouter } from '../input/router';
import { keyName } from '../keys/bindings';
import type { GitHeadWatch } from '../session/git-head';
import { clip } from '../theme';
import { checklistRows } from './checklist';
import { footerRows } from './footer';
import { queueRows } from './queue-rows';
import type { SessionPane } from './session-pane';
import { StatusLine } from './status';

/** The editor can't wrap a wide character into less than its own width, so a narrower screen shows a cut page. */
const NARROWEST = 12;

export interface PageParts {
  readonly pane: SessionPane;
  readonly router: InputRouter;
  readonly dialogs: Dialogs;
  readonly gitHead: GitHeadWatch;
  /** Takes the footer's place while it isn't empty. */
  readonly hint: () => string;
}

/** The whole screen: the conversation, which scrolls into the terminal's own history, and the controls below it. */
export class Page implements Component {
  /** For the footer, until the session has a model of its own. */
  defaultModel = '';
  readonly #services: TuiServices;
  readonly #parts: PageParts;
  readonly #status: StatusLine;
  #above: { width: number; rows: string[] } | undefined;
  #onFinished: (() => void) | undefined;

  constructor(services: TuiServices, parts: PageParts) {
    this.#services = services;
    this.#parts = parts;
    this.#status = new StatusLine(services, parts.pane);
  }

  /** Resolves once a last frame has left only the conversation. */
  finish(): Promise<void> {
    this.#services.screen.requestRender();
    return new Promise((resolve) => (this.#onFinished = resolve));
  }

  invalidate(): void {}

  render(width: number): string[] {
    if (width < NARROWEST) return this.render(NARROWEST).map((row) => clip(row, width));
    const { theme, screen } = this.#services;
    const { pane, router, dialogs, gitHead, hint } = this.#parts;
    if (this.#onFinished) {
      this.#onFinished();
      return this.#conversationRows(width);
    }
    const footer = footerRows(
      this.#services,
      pane.current,
      { defaultModel: this.defaultModel, branch: gitHead.text },
      width,
    );
    if (hint()) footer[0] = theme.yellow(hint());
    // A dialog is sized to the screen, and has the keys that would take a message back.
    const queue = dialogs.isOpen ? [] : queueRows(this.#services, pane, router.commandQueue, width);
    const below = ['', ...dialogs.front.render(width), ...queue, ...footer].map((row) => clip(row, width));
    // A change that is out of sight would make the whole screen be drawn again.
    const isOutOfSight = dialogs.isOpen && below.length >= screen.terminal.rows - 1;
    if (!isOutOfSight || this.#above?.width !== width)
      this.#above = { width, rows: this.#conversationRows(width).concat(this.#liveRows(width)) };
    return this.#above.rows.concat(below);
  }

  #conversationRows(width: number): string[] {
    const { theme, keys } = this.#services;
    const { pane } = this.#parts;
    const hints = `/help · @ files · ! shell · ${keyName(keys, 'app.exit')} leaves`;
    const heading = pane.current.live?.hasEarlier
      ? styled('dim', '… /earlier shows more of this thread')
      : [styled('bold', 'Coppice'), styled('dim', ` ${VERSION} · ${hints}`)];
    return [clip(theme.line(heading), width)].concat(pane.conversation.rows(pane.renderContext(width)));
  }

  #liveRows(width: number): string[] {
    const { pane, router } = this.#parts;
    const context = pane.renderContext(width);
    return [
      ...router.shell.rows(context),
      ...checklistRows(this.#services, pane.current.session),
      ...pane.questions.rows(context),
      ...this.#status.rows(width, router.shell.startedAt),
    ].map((row) => clip(row, width));
  }
}

/** The stack of open dialogs. The top one is drawn in place of the composer. */
export class Dialogs {
  readonly #screen: TUI;
  readonly #composer: Component;
  readonly #open: Component[] = [];

  constructor(screen: TUI, composer: Component) {
    this.#screen = screen;
    this.#composer = composer;
    screen.setFocus(composer);
  }

  get isOpen(): boolean {
    return this.#open.length > 0;
  }

  get front(): Component {
    return this.#open.at(-1) ?? this.#composer;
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
    this.#screen.setFocus(this.front);
    this.#screen.requestRender();
  }
}
