import { builtInCommand, onlyReads, runSlashCommand } from '@coppice/client';
import { type Queue, RunState } from '@coppice/protocol';
import { hasEnded, isTurn } from '@coppice/thread';
import { type Draft, isBlank, parseTyped } from '../composer/draft';
import type { TuiContext } from '../context';
import type { SessionPane } from '../layout/session-pane';
import { changedRun, type SessionChange } from '../session/current-session';
import { CommandQueue } from './command-queue';
import { newestOf } from './outbox';
import { Shell } from './shell';

/**
 * Routes what the user submits to the session, a command or the shell, and handles the keys that stop it or take
 * it back.
 */
export class InputRouter {
  readonly commandQueue: CommandQueue;
  readonly shell: Shell;
  readonly #tui: TuiContext;
  readonly #pane: SessionPane;
  readonly #running = new Set<Promise<void>>();

  constructor(tui: TuiContext, pane: SessionPane, isDialogOpen: () => boolean) {
    this.#tui = tui;
    this.#pane = pane;
    this.commandQueue = new CommandQueue(() => !pane.isBusy && !isDialogOpen());
    this.shell = new Shell(tui, (draw) => pane.conversation.notice(draw));
    pane.onSettled = () => this.commandQueue.advance();
    tui.current.subscribe((change) => this.#follow(change));
  }

  get isWorking(): boolean {
    return this.#pane.isBusy || this.shell.startedAt !== undefined;
  }

  /** Resolves once the commands and requests that are under way have ended. */
  async settled(): Promise<void> {
    await Promise.all([...this.#running, this.#pane.outbox.settled]);
  }

  submit(draft: Draft, queue: Queue): void {
    const { commandQueue } = this;
    const tui = this.#tui;
    const pane = this.#pane;
    if (isBlank(draft)) return;
    const typed = parseTyped(draft.text);
    if (typed.kind === 'prompt') {
      const run = (): undefined => void pane.send(draft, queue);
      return commandQueue.isRunning ? commandQueue.add({ draft, needsIdle: false, run }) : run();
    }
    pane.composer.putBack({ text: '', attachments: draft.attachments });
    const words = { ...draft, attachments: [] };
    if (typed.kind === 'shell') {
      const run = (): Promise<void> =>
        this.#attempt(words, () => this.shell.run(typed.command, typed.outsideContext));
      return commandQueue.add({ draft: words, needsIdle: true, run });
    }
    const client = tui.commandClient;
    // Undefined for a prompt file or a skill, which only sends a prompt and so needs no idle session.
    const builtIn = builtInCommand(client.ui, typed.name);
    const run = (): Promise<void> =>
      this.#attempt(words, () => runSlashCommand(client, typed.name, typed.argument));
    const passesWaiting = !builtIn && !commandQueue.isRunning && commandQueue.waiting.length > 0;
    const isReading = builtIn !== undefined && onlyReads(builtIn, typed.argument);
    const isAtOnce =
      builtIn?.atOnce === true ||
      (builtIn?.atOnce === 'duringTurn' && pane.isBusy) ||
      (isReading && this.isWorking);
    if (isAtOnce || passesWaiting) void run();
    else commandQueue.add({ draft: words, needsIdle: builtIn !== undefined, run });
  }

  /** Runs a command for a key. If it fails, there are no typed words to give back. */
  runCommand(name: string): void {
    const run = (): Promise<void> =>
      this.#attempt({ text: '', attachments: [] }, () => runSlashCommand(this.#tui.commandClient, name, ''));
    this.commandQueue.add({
      draft: { text: `/${name}`, attachments: [], isCommand: true },
      needsIdle: true,
      run,
    });
  }

  /** Whether Esc has anything to stop or to take back. */
  get canInterrupt(): boolean {
    return (
      this.isWorking ||
      this.commandQueue.waiting.length > 0 ||
      Boolean(this.#tui.current.session?.pendingInputs)
    );
  }

  /** Esc. */
  interrupt(): void {
    const { outbox, composer } = this.#pane;
    const run = this.#tui.current.session?.activeRun;
    if (run?.retry && !this.shell.startedAt) return outbox.cancelRetry(run.id);
    composer.putBack(...this.commandQueue.takeAll());
    if (this.shell.startedAt) this.shell.stop();
    else outbox.stop({ returnInputs: true });
  }

  /** Ctrl+C. */
  stop(): void {
    this.commandQueue.setHeld(true);
    if (this.shell.startedAt) this.shell.stop();
    else this.#pane.outbox.stop({ returnInputs: false });
  }

  takeBackNewest(): void {
    const { outbox, composer } = this.#pane;
    const local = this.commandQueue.waiting.at(-1)?.addedAt;
    const stored = newestOf(this.#tui.current.view?.queue ?? [])?.submittedAt;
    const isLocal = local && outbox.sending.length === 0 && (!stored || local >= stored);
    if (isLocal) composer.putBack(...this.commandQueue.takeNewest());
    else outbox.takeBackNewest();
  }

  takeBackAll(): void {
    this.#pane.composer.putBack(...this.commandQueue.takeAll());
    this.#pane.outbox.takeBackAll();
  }

  #attempt(words: Draft, work: () => Promise<void> | void): Promise<void> {
    const attempt = async (): Promise<void> => work();
    const running = attempt()
      .catch((error: unknown) => {
        // What was typed after the failed command may depend on it, so it is held.
        this.commandQueue.setHeld(!this.#pane.isBusy);
        this.#pane.composer.putBack(words);
        this.#pane.showProblem(error);
      })
      .finally(() => {
        this.#running.delete(running);
        this.#tui.redraw();
      });
    this.#running.add(running);
    return running;
  }

  #follow(change: SessionChange): void {
    const run = changedRun(change);
    if (!run || this.commandQueue.waiting.length === 0) return;

    if (hasEnded(run)) {
      if (run.state === RunState.COMPLETED) this.#pane.outbox.catchUp();
      else this.commandQueue.setHeld(true);
    } else if (run.steps === 0 && run.state === RunState.QUEUED && !run.stopRequested && isTurn(run)) {
      this.commandQueue.setHeld(false);
    }
  }
}
