import { once } from 'node:events';
import { basename } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { type CommandUi, directoryOn, listSlashCommands, type RunLimits } from '@coppice/client';
import { LONGEST_KEPT_PROMPT, PromptHistory } from '@coppice/profile/prompt-history';
import { type Command, type NewSession, Queue } from '@coppice/protocol';
import { isKeyRelease, isKeyRepeat, type KeybindingsManager, setKeybindings } from '@earendil-works/pi-tui';
import type { Cli } from '../cli';
import { styled } from '../screen/screen';
import { offerWorktree } from './changes/worktree';
import { commandUi, watchPromptFiles } from './commands/commands';
import { createCompletion } from './composer/completion';
import { type Draft, isBlank, readsAsCommand } from './composer/draft';
import { ExternalEditor } from './composer/external-editor';
import { pickFromHistory } from './composer/history-search';
import { typedPath } from './composer/paths';
import { Predictions } from './composer/predictions';
import type { TuiContext, TuiServices } from './context';
import { GrowingMarkdown } from './conversation/markdown';
import { InputRouter } from './input/router';
import { ApprovalCycle } from './keys/approval-cycle';
import { Controls } from './keys/controls';
import { DoublePress, EnterRepeats } from './keys/repeated-keys';
import { NoticeScreen } from './layout/notice-screen';
import { Dialogs, Page } from './layout/page';
import { SessionPane } from './layout/session-pane';
import type { Connection } from './session/connection';
import { changedRun, CurrentSession, type SessionChange } from './session/current-session';
import { GitHeadWatch } from './session/git-head';
import { offeredModels } from './settings/offered-models';
import { notificationFor, Terminal } from './terminal/terminal';
import { createTheme } from './theme';

/** How long quitting waits for the requests that are under way. */
const QUIT_TIMEOUT_MS = 3000;
const ESCAPE = '\x1b';
/** The editor keeps no more for its arrow keys. */
const RECALLED_PROMPTS = 100;

/** Puts the parts of the terminal UI together, and runs them until the user leaves. */
export class App {
  readonly current: CurrentSession;
  readonly tui: TuiContext;
  readonly #leaving = new AbortController();
  readonly #terminal = new Terminal(() => this.#leaving.abort());
  readonly #services: TuiServices;
  readonly #pane: SessionPane;
  readonly #dialogs: Dialogs;
  readonly #router: InputRouter;
  readonly #controls: Controls;
  readonly #approvalCycle: ApprovalCycle;
  readonly #predictions: Predictions;
  readonly #page: Page;
  readonly #history: PromptHistory;
  readonly #enters = new EnterRepeats();
  readonly #treeKey = new DoublePress();
  readonly #gitHead: GitHeadWatch;
  readonly #commandUi: CommandUi;
  #promptFiles: readonly Command[] = [];
  #knownQuestionId: string | undefined;

  constructor(
    cli: Cli,
    connection: Connection,
    keys: KeybindingsManager,
    upcoming: NewSession,
    limits: RunLimits,
  ) {
    setKeybindings(keys);
    const { screen } = this.#terminal;
    const leaving = this.#leaving.signal;
    const editor = new ExternalEditor(cli.env, this.#terminal, leaving);
    const services = { screen, connection, keys, theme: createTheme(cli.env), editor, leaving };
    this.#services = services;
    this.#history = new PromptHistory(cli.home);
    this.current = new CurrentSession(connection.link, upcoming);
    const pane = new SessionPane(services, this.current, { limits, retryAdvice: '/continue tries again.' });
    this.#pane = pane;
    this.#dialogs = new Dialogs(screen, {
      invalidate: () => undefined,
      render: (width) => pane.composer.render(width),
      handleInput: (data) => this.#handleInput(data),
    });
    this.tui = this.#context(cli);
    this.#router = new InputRouter(this.tui, pane, () => this.#dialogs.isOpen || services.leaving.aborted);
    this.#commandUi = commandUi(this.tui, services, pane, this.#router.commandQueue);
    this.#predictions = new Predictions(this.tui, pane.composer);
    this.#approvalCycle = new ApprovalCycle(this.tui, pane.outbox);
    this.#controls = new Controls(services, pane, this.#router, {
      submit: (draft, queue) => this.#submit(draft, queue),
      remember: (text) => this.#remember(text),
      cycleApproval: () => this.#approvalCycle.next(),
      searchHistory: () => void this.#searchHistory(),
      quit: this.tui.quit,
    });
    const hint = (): string => this.#controls.hint || this.#approvalCycle.hint;
    const gitHead = (this.#gitHead = new GitHeadWatch(this.tui));
    this.#terminal.onReturn = () => gitHead.refresh();
    this.#page = new Page(services, { pane, router: this.#router, dialogs: this.#dialogs, gitHead, hint });
    pane.onSubmit = (draft) => this.#submit(draft, Queue.STEERING);
    pane.composer.completeWith(createCompletion(this.tui.listCommands, () => this.current.localCwd));
    this.current.offerWorktree = () => offerWorktree(this.tui);
    this.current.subscribe((change) => this.#follow(change));
  }

  /** `opening` runs once the screen is up. Resolves with what was typed and never sent. */
  async run(opening: (tui: TuiContext) => Promise<void> | void, stopped: AbortSignal): Promise<Draft[]> {
    const { screen, connection, keys, leaving } = this.#services;
    const left = Promise.race([once(leaving, 'abort'), once(stopped, 'abort')]);
    connection.onChange = this.tui.redraw;
    connection.onProgress = this.tui.notice;
    process.on('uncaughtExceptionMonitor', () => this.#takeUnsent());
    screen.addChild(this.#page);
    screen.addInputListener((data) => {
      const suspends = keys.matches(data, 'app.suspend') && !isKeyRelease(data);
      if (suspends) this.#terminal.suspend();
      return { consume: suspends };
    });
    screen.addInputListener((data) => ({ consume: this.#isStrayEnter(data) }));
    screen.addInputListener((data) => this.#watchForTreeKey(data));
    this.#gitHead.refresh();
    if (!this.current.session) this.#follow({ kind: 'switched' });
    watchPromptFiles(this.tui, (files) => (this.#promptFiles = files));
    this.#terminal.take();
    (async () => opening(this.tui))().catch((error: unknown) => this.#pane.showProblem(error));
    await left;
    return this.#leave();
  }

  async #leave(): Promise<Draft[]> {
    const { screen, connection, editor } = this.#services;
    this.#leaving.abort();
    await editor.settled();
    screen.setFocus(null);
    this.#approvalCycle.settle();
    this.#router.shell.stop();
    this.#router.commandQueue.setHeld(true);
    if (!connection.trouble) await Promise.race([this.#router.settled(), sleep(QUIT_TIMEOUT_MS)]);
    const unsent = this.#takeUnsent();
    await this.#page.finish();
    await this.#terminal.close();
    return unsent;
  }

  /** Collects the text that wasn't sent, and saves it in the history for the next launch. */
  #takeUnsent(): Draft[] {
    const { composer, outbox } = this.#pane;
    const sending = outbox.sending.map(({ draft }) => draft);
    const unsent = [...sending, ...this.#router.commandQueue.takeAll(), composer.take()];
    for (const { text } of unsent) this.#remember(text);
    return unsent.filter((draft) => !isBlank(draft));
  }

  #context(launched: Cli): TuiContext {
    const { screen, connection, theme, keys } = this.#services;
    const { current } = this;
    const pane = this.#pane;
    const notices = new NoticeScreen((line) => pane.notice(line));
    const ui = (): CommandUi => this.#commandUi;
    return {
      get cli() {
        return { ...launched, profile: current.profile, screen: notices };
      },
      get rows() {
        return screen.terminal.rows;
      },
      get columns() {
        return screen.terminal.columns;
      },
      ...{ current, theme, keys },
      link: connection.link,
      composer: pane.composer,
      commandClient: {
        link: connection.link,
        target: current,
        limits: pane.outbox.limits,
        resolveDirectory: (host, typed) => directoryOn(connection.link, host, typedPath(typed)),
        promptFilesWhileAway: () => (connection.trouble ? this.#promptFiles : undefined),
        say: (text, form) => {
          if (form !== 'markdown') return pane.notice(styled('dim', text));
          pane.conversation.notice((context) => new GrowingMarkdown().rows(text, context));
          screen.requestRender();
        },
        send: (text) => pane.send({ text, attachments: pane.composer.takeAttachments() }, Queue.FOLLOW_UP),
        follow: (work) => current.caughtUp(work.session),
        get ui() {
          return ui();
        },
      },
      listCommands: () => listSlashCommands(ui(), this.#promptFiles),
      dialog: (create) => this.#dialogs.show(create).finally(() => this.#router.commandQueue.advance()),
      notice: (...lines) => pane.notice(...lines),
      redraw: () => screen.requestRender(),
      quit: () => this.#leaving.abort(),
    };
  }

  #isStrayEnter(data: string): boolean {
    const { keys } = this.#services;
    if (isKeyRelease(data)) return false;
    if (keys.matches(data, 'tui.select.confirm') || keys.matches(data, 'tui.input.submit'))
      return this.#enters.isStray(data, this.#dialogs.front);
    this.#enters.forget();
    return false;
  }

  /** It sees the keys that go to a dialog too, so that an Esc which closes one doesn't count. */
  #watchForTreeKey(data: string): { consume?: boolean; data?: string } {
    const { keys } = this.#services;
    if (isKeyRelease(data)) return {};
    // tmux and slow links join two quick presses of Esc.
    const presses = data === ESCAPE + ESCAPE ? [ESCAPE, ESCAPE] : [data];
    const isFree = !this.#dialogs.isOpen && !this.#router.canInterrupt && !this.#pane.composer.isCompleting;
    for (const key of presses) {
      if (!keys.matches(key, 'app.tree') || !keys.matches(key, 'app.interrupt')) this.#treeKey.forget();
      else if (this.#treeKey.press(isFree && !isKeyRepeat(key))) {
        this.#router.runCommand('tree');
        return { consume: true };
      }
    }
    return { data: presses[0] };
  }

  /** The draft that a pick replaces goes to the history. */
  async #searchHistory(): Promise<void> {
    const { composer } = this.#pane;
    const picked = await pickFromHistory(this.tui, this.#history.load(this.#historyPlace));
    if (picked === undefined) return;
    if (composer.text.length > LONGEST_KEPT_PROMPT)
      return composer.putBack({ text: picked, attachments: [] });
    this.#remember(composer.text);
    composer.replaceText(picked, readsAsCommand(picked));
  }

  #handleInput(data: string): void {
    this.#controls.handleInput(data);
    if (!this.#pane.composer.isEmpty) this.#predictions.dismiss();
  }

  #submit(draft: Draft, queue: Queue): void {
    if (isBlank(draft)) return;
    this.#services.connection.requestStart();
    this.#pane.conversation.forgetRecentNotices();
    this.#remember(draft.text);
    this.#approvalCycle.settle();
    this.#router.submit(draft, queue);
  }

  get #historyPlace(): { profile: string; cwd: string } {
    return { profile: this.current.profile, cwd: this.current.project };
  }

  #remember(text: string): void {
    this.#pane.composer.remember(text);
    this.#history.add(this.#historyPlace, this.current.lastingId, text);
  }

  #follow(change: SessionChange): void {
    const { session, project } = this.current;
    this.#terminal.setTitle(`${session?.title || basename(project)} · Coppice`);
    if (change.kind === 'switched') {
      for (const text of this.#history.load(this.#historyPlace).slice(-RECALLED_PROMPTS))
        this.#pane.composer.remember(text);
      if (!session) this.#findModel().catch((error: unknown) => this.#pane.showProblem(error));
    }
    const run = changedRun(change);
    const notification = run && notificationFor(run, this.#knownQuestionId);
    if (notification) this.#terminal.notify(notification);
    this.#knownQuestionId = session?.activeRun?.question?.id;
  }

  async #findModel(): Promise<void> {
    const models = await offeredModels(this.tui);
    this.#page.defaultModel = models.find(({ isDefault }) => isDefault)?.name ?? 'demo';
    this.tui.redraw();
  }
}
