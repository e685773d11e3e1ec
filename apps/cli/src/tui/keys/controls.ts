import { Queue } from '@coppice/protocol';
import type { Keybinding } from '@earendil-works/pi-tui';
import type { Draft } from '../composer/draft';
import type { Surroundings } from '../context';
import type { Dispatch } from '../input/dispatch';
import type { SessionPane } from '../layout/session-pane';
import { keyName } from './bindings';

const LEAVE_WINDOW_MS = 2000;

export interface ControlActions {
  readonly submit: (draft: Draft, queue: Queue) => void;
  /** Keeps a text that was cleared away within reach. */
  readonly remember: (text: string) => void;
  readonly quit: () => void;
}

/** What each key does while the composer has the keyboard. */
export class Controls {
  #leaveTimer: NodeJS.Timeout | undefined;
  readonly #actions: readonly (readonly [Keybinding, () => void])[];

  constructor(
    private readonly around: Surroundings,
    private readonly pane: SessionPane,
    private readonly dispatch: Dispatch,
    private readonly app: ControlActions,
  ) {
    this.#actions = [
      ['app.interrupt', () => dispatch.interrupt()],
      ['app.followUp', () => app.submit(pane.composer.take(), Queue.FOLLOW_UP)],
      ['app.takeBack', () => dispatch.takeBackNewest()],
      ['app.takeBackAll', () => dispatch.takeBackAll()],
    ];
  }

  get hint(): string {
    return this.#leaveTimer ? `${keyName(this.around.keys, 'app.stop')} again to leave` : '';
  }

  handleInput(data: string): void {
    const { keys } = this.around;
    const { composer } = this.pane;
    const mayLeave = this.#leaveTimer !== undefined;
    this.#disarm();
    if (keys.matches(data, 'app.stop')) return mayLeave ? this.app.quit() : this.#stopOrClear();
    if (composer.isCompleting && keys.matches(data, 'tui.select.cancel')) return composer.closeCompletion();
    if (keys.matches(data, 'app.exit') && composer.isEmpty) return this.app.quit();
    const action = this.#actions.find(([key]) => keys.matches(data, key));
    if (action) action[1]();
    else this.pane.handleInput(data);
  }

  #stopOrClear(): void {
    const { connection, screen } = this.around;
    const { composer } = this.pane;
    if (this.dispatch.isWorking) {
      this.dispatch.stop();
      // With no gateway the stop can't be seen through, and the user mustn't be trapped.
      if (!connection.trouble) return;
    } else if (!composer.isEmpty) {
      return this.app.remember(composer.take().text);
    }
    this.#leaveTimer = setTimeout(() => {
      this.#disarm();
      screen.requestRender();
    }, LEAVE_WINDOW_MS);
  }

  #disarm(): void {
    clearTimeout(this.#leaveTimer);
    this.#leaveTimer = undefined;
  }
}
