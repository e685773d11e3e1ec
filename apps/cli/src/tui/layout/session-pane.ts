import { type RunLimits, SessionHandle } from '@coppice/client';
import { describeError, hasProblem, ProblemCode, Queue, type Run, RunState } from '@coppice/protocol';
import { hasEnded, isTurn, newWarnings } from '@coppice/thread';
import { unansweredNotes } from '../../render/questions';
import { type Line, styled } from '../../screen/screen';
import { Composer } from '../composer/composer';
import { type Draft, readsAsCommand } from '../composer/draft';
import type { TuiServices } from '../context';
import { drawLines, type RenderContext } from '../conversation/block';
import { Conversation } from '../conversation/conversation';
import { Outbox } from '../input/outbox';
import { Questions } from '../input/questions';
import { keyName } from '../keys/bindings';
import { changedRun, type CurrentSession, type SessionChange } from '../session/current-session';

export interface PaneOptions {
  readonly limits?: RunLimits;
  /** Entries up to this one aren't shown. */
  readonly lastHiddenId?: number;
  /** What to do after a failed turn. */
  readonly retryAdvice?: string;
}

/** One session's conversation, questions and composer: the main session's, or a side thread's. */
export class SessionPane {
  readonly conversation: Conversation;
  readonly composer: Composer;
  readonly outbox: Outbox;
  readonly questions: Questions;
  /** Enter was pressed on something that answers no question. */
  onSubmit: ((draft: Draft) => void) | undefined;
  onSettled: (() => void) | undefined;
  readonly #services: TuiServices;
  readonly #options: PaneOptions;
  #context: RenderContext | undefined;
  #isExpanded = false;
  /** The run as it was when its warnings were last shown. */
  #warnedRun: Run | undefined;

  constructor(
    services: TuiServices,
    readonly current: CurrentSession,
    options: PaneOptions,
  ) {
    this.#services = services;
    this.#options = options;
    const onProblem = (error: unknown): void => this.showProblem(error);
    this.conversation = new Conversation(options.lastHiddenId);
    this.composer = new Composer(services);
    this.composer.onProblem = onProblem;
    this.composer.onSubmit = (draft) => this.questions.answer(draft) || this.onSubmit?.(draft);
    const onReturned = (drafts: readonly Draft[]): void => this.composer.putBack(...drafts);
    const onSettled = (): void => {
      this.onSettled?.();
      services.screen.requestRender();
    };
    this.outbox = new Outbox(
      services.connection.link,
      current,
      { onReturned, onProblem, onSettled },
      options.limits,
    );
    this.questions = new Questions(services, current, this.composer, this.outbox);
    current.subscribe((change) => this.#follow(change));
  }

  /** A turn runs, or a request that may begin one is on its way. */
  get isBusy(): boolean {
    return this.current.isBusy || !this.outbox.isEmpty;
  }

  /** In an idle session every message is a follow-up, so it goes after any held ones. */
  send(draft: Draft, queue: Queue): void {
    this.outbox.send(draft, this.isBusy ? queue : Queue.FOLLOW_UP);
  }

  notice(...lines: Line[]): void {
    this.conversation.notice(drawLines(lines));
    this.#services.screen.requestRender();
  }

  showProblem(error: unknown): void {
    this.notice(styled('red', describeError(error)));
  }

  handleInput(data: string): void {
    if (this.#services.keys.matches(data, 'app.expand')) this.#isExpanded = !this.#isExpanded;
    else if (this.#services.keys.matches(data, 'app.editor')) this.#openEditor();
    else if (!this.questions.handleInput(data)) this.composer.handleInput(data);
  }

  renderContext(width: number): RenderContext {
    const { theme, keys } = this.#services;
    if (this.#context?.width !== width || this.#context.isExpanded !== this.#isExpanded)
      this.#context = { theme, width, isExpanded: this.#isExpanded, expandKey: keyName(keys, 'app.expand') };
    return this.#context;
  }

  #openEditor(): void {
    const { composer, questions } = this;
    const before = composer.text;
    const askedId = questions.openId;
    this.#services.editor.open(before, ({ text, remark }) => {
      if (remark) this.notice(styled('yellow', remark));
      if (text === undefined) return;
      // As with a paste, several lines don't become a command by how they begin.
      const isCommand = readsAsCommand(text) && (readsAsCommand(before) || !text.includes('\n'));
      // A message that has come back meanwhile must stay.
      if (composer.text === before) composer.replaceText(text, isCommand);
      else composer.putBack({ text, attachments: [] });
      if (questions.openId !== askedId) questions.keepDraftAsMessage();
    });
  }

  #follow(change: SessionChange): void {
    this.conversation.show(this.current.view);
    const run = changedRun(change);
    if (change.kind === 'lost') this.showProblem(change.error);
    if (change.kind === 'switched')
      this.#showEarlierEnding().catch((error: unknown) => this.showProblem(error));
    if (run) {
      this.#showNewWarnings(run);
      this.#showEnding(run);
    }
    this.#services.screen.requestRender();
  }

  #showNewWarnings(run: Run): void {
    const added = newWarnings(run, this.#warnedRun?.id === run.id ? this.#warnedRun : undefined);
    if (added.length === 0) return;
    this.#warnedRun = run;
    this.notice(...added.map((warning) => styled('yellow', warning)));
  }

  #showEnding(run: Run): void {
    if (hasEnded(run) && run.unanswered.length > 0) this.notice(...unansweredNotes(run));
    const endedBadly =
      run.state === RunState.FAILED || (run.state === RunState.INTERRUPTED && !run.stopRequested);
    const advice = isTurn(run) ? this.#options.retryAdvice : undefined;
    if (endedBadly && run.problem)
      this.notice(styled('red', run.problem.message), ...(advice ? [styled('dim', advice)] : []));
  }

  /** A turn that ended while nobody watched has left no entry that says how. */
  async #showEarlierEnding(): Promise<void> {
    const { session, thread } = this.current.view ?? {};
    const runId = thread?.at(-1)?.runId;
    if (!session || !runId || session.activeRun) return;
    try {
      const { run } = await new SessionHandle(this.#services.connection.link, session.id).status({ runId });
      const now = this.current.session;
      if (run && now?.id === session.id && now.cursor === session.cursor) this.#showEnding(run);
    } catch (error) {
      // A fork has its source's entries, and none of its runs.
      if (!hasProblem(error, ProblemCode.NOT_FOUND)) throw error;
    }
  }
}
