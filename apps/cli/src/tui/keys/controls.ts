import { Queue } from '@coppice/protocol';
import type { Keybinding } from '@earendil-works/pi-tui';
import type { Draft } from '../composer/draft';
import type { TuiServices } from '../context';
import type { InputRouter } from '../input/router';
import type { SessionPane } from '../layout/session-pane';
import { keyName } from './bindings';

const QUIT_WINDOW_MS = 2000;

export interface ControlActions {
  readonly submit: (draft: Draft, queue: Queue) => void;
  /** Keeps a text that was cleared away within reach. */
  readonly remember: (text: string) => void;
  readonly cycleApproval: () => void;
  readonly searchHistory: () => void;
  readonly quit: () => void;
}

/** What each key does while the composer has the keyboard. */
export class Controls {
  readonly #services: TuiServices;
  readonly #pane: SessionPane;
  readonly #router: InputRouter;
  readonly #app: ControlActions;
  #quitTimer: NodeJS.Timeout | undefined;
  readonly #actions: readonly (readonly [Keybinding, () => void])[];

  constructor(services: TuiServices, pane: SessionPane, router: InputRouter, app: ControlActions) {
    this.#services = services;
    this.#pane = pane;
    this.#router = router;
    this.#app = app;
    this.#actions = [
      ['app.interrupt', () => router.interrupt()],
      ['app.followUp', () => app.submit(pane.composer.take(), Queue.FOLLOW_UP)],
      ['app.takeBack', () => router.takeBackNewest()],
      ['app.takeBackAll', () => router.takeBackAll()],
      ['app.cycleApproval', app.cycleApproval],
      ['app.history', app.searchHistory],
      ['app.tree', () => router.runCommand('tree')],
    ];
  }

  get hint(): string {
    return this.#quitTimer ? `${keyName(this.#services.keys, 'app.stop')} again to leave` : '';
  }

  handleInput(data: string): void {
    const { keys } = this.#services;
    const { composer } = this.#pane;
    const mayLeave = this.#quitTimer !== undefined;
    this.#cancelQuitTimer();
    if (keys.matches(data, 'app.stop')) return mayLeave ? this.#app.quit() : this.#stopOrClear();
    if (composer.isCompleting && keys.matches(data, 'tui.select.cancel')) return composer.closeCompletion();
    if (keys.matches(data, 'app.exit') && composer.isEmpty) return this.#app.quit();
    const action = this.#actions.find(([key]) => keys.matches(data, key));
    if (action) action[1]();
    else this.#pane.handleInput(data);
  }

  #stopOrClear(): void {
    const { connection, screen } = this.#services;
    const { composer } = this.#pane;
    if (this.#router.isWorking) {
      this.#router.stop();
      // With no gateway the stop can't finish, so a second Ctrl+C must still quit.
      if (!connection.trouble) return;
    } else if (!composer.isEmpty) {
      return this.#app.remember(composer.take().text);
    }
    this.#quitTimer = setTimeout(() => {
      this.#cancelQuitTimer();
      screen.requestRender();
    }, QUIT_WINDOW_MS);
  }

  #cancelQuitTimer(): void {
    clearTimeout(this.#quitTimer);
    this.#quitTimer = undefined;
  }
}
