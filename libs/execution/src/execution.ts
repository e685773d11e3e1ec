import { randomUUID } from 'node:crypto';
import {
  type AssistantMessage,
  type CommitStepRequest,
  type Entry,
  type EntryBody,
  Equipment,
  type FileChange,
  type Lease,
  type OpenCall,
  required,
  type RetryWait,
  type RewindWork,
  type Run,
  type RunJobs,
  type RunOwed,
  RunState,
  type RunView,
  type Session,
  type Spend,
  type SummaryAhead,
} from '@coppice/protocol';
import { totalTokens } from '@coppice/thread';
import { Draft } from './draft';
import { type KnownSession, leafIdOf, UNKNOWN_SESSION, withEntries } from './session-memory';
import { persist, STORE_CALL_TIMEOUT_MS, type Worker } from './worker';

export type NextMove = NonNullable<CommitStepRequest['next']>;

/** For a running call that ends without a result. */
export type CallFate = { callNotStarted: true } | { callLost: true };

export const PROCEED: NextMove = { $case: 'proceed', proceed: true };

/** What a session keeps until it is reloaded, and what its user should hear about that. */
export interface Setup {
  readonly instructions: string;
  readonly equipment: Equipment;
  readonly warnings: string[];
}

/** One worker's try at a run: its lease, and the run as of its last commit. */
export class Execution {
  readonly draft: Draft;
  /** Sent with each commit, so that a stop can say what it ends, even of a run that has no runner by then. */
  jobs: RunJobs | undefined;
  /** Brings `jobs` up to date before the commit that ends a stopped run. */
  refreshJobs: (() => Promise<void>) | undefined;
  #step = 0;
  #spent: Spend[] = [];
  #unsavedSetup: Omit<Setup, 'warnings'> | undefined;
  #unsavedWarnings: string[] = [];
  #summaryAhead: SummaryAhead | undefined;
  #view: RunView;
  #known: KnownSession;

  private constructor(
    readonly worker: Worker,
    readonly lease: Lease,
    readonly interruptions: Interruptions,
    view: RunView,
    known: KnownSession,
    /** Empty unless the session has yet to be set up. */
    readonly roleInstructions: string,
    /** See ClaimRunResponse. */
    readonly neighbour: Session | undefined,
  ) {
    this.#view = view;
    this.#known = known;
    this.draft = new Draft(worker.bus, worker.draftFlusher, this.run);
  }

  /** Undefined if the run has ended, or another execution holds it. */
  static async claim(
    worker: Worker,
    owed: RunOwed,
    interruptions: Interruptions,
  ): Promise<Execution | undefined> {
    const known = worker.memory.get(owed.sessionId) ?? UNKNOWN_SESSION;
    const request = {
      ...owed,
      executionId: randomUUID(),
      toSummarize: worker.service === 'compactor',
      leaseTtlMs: worker.leaseTtlMs,
      knownLeafId: leafIdOf(known),
      knownInstructionsRevision: known.instructionsRevision,
    };
    const claim = (): ReturnType<Worker['store']['claimRun']> =>
      worker.store.claimRun(request, { timeoutMs: STORE_CALL_TIMEOUT_MS });
    const {
      lease,
      view,
      instructions,
      equipment = Equipment.create(),
      instructionsRevision,
      roleInstructions,
      neighbour,
    } = await persist(worker, owed, claim, interruptions.workSignal);
    if (!lease || !view) return undefined;

    const isKnown = instructionsRevision !== 0 && instructionsRevision === known.instructionsRevision;
    return new Execution(
      worker,
      lease,
      interruptions,
      view,
      isKnown ? known : { ...known, instructions, equipment, instructionsRevision },
      roleInstructions,
      neighbour,
    );
  }

  /** Completes a claim: reads whatever of the context it didn't bring. */
  readContext(): Promise<void> {
    return this.#applyView(this.#view, this.#known.instructionsRevision);
  }

  get run(): Run {
    return required(this.#view.run, 'the run');
  }

  get session(): Session {
    return required(this.#view.session, 'the session');
  }

  get context(): readonly Entry[] {
    return this.#known.context;
  }

  get openCalls(): readonly OpenCall[] {
    return this.#view.openCalls;
  }

  /** See RunProgress.people. */
  get people(): string[] {
    return this.#view.people;
  }

  /** Set while a call of the run is running on the host. */
  get runningTicket(): string {
    return this.#view.runningTicket;
  }

  /** Set once the run's rewind is recorded. */
  get rewindWork(): RewindWork | undefined {
    return this.#view.rewindWork;
  }

  /** Set from an unattended run's first wait for an outage, until the model has answered. */
  get lastOutageWait(): RetryWait | undefined {
    return this.#view.lastOutageWait;
  }

  /** See RunProgress for these four. */
  get wantsQuiet(): boolean {
    return this.#view.wantsQuiet;
  }

  get awaitsStopHooks(): boolean {
    return this.#view.awaitsStopHooks;
  }

  get timesSentBack(): number {
    return this.#view.timesSentBack;
  }

  get plannedChanges(): readonly FileChange[] {
    return this.#view.plannedChanges;
  }

  get holdsRun(): boolean {
    return this.run.state === RunState.RUNNING;
  }

  /** Empty until the session has been set up. */
  get instructions(): string {
    return this.#known.instructions;
  }

  get equipment(): Equipment {
    return this.#known.equipment;
  }

  /** Uses the session's new instructions and tools from now on. The next commit stores them. */
  setUp({ warnings, ...setup }: Setup): void {
    this.#known = { ...this.#known, ...setup };
    this.#unsavedSetup = setup;
    this.warn(warnings);
  }

  /** Has the next commit add to the run's warnings. One that the run has already isn't repeated. */
  warn(warnings: readonly string[]): void {
    this.#unsavedWarnings.push(...warnings);
  }

  /** Has the next commit count a model call whose reply won't be an entry. */
  spend({ model, usage }: AssistantMessage): void {
    if (totalTokens(usage) > 0) this.#spent.push({ model, usage });
  }

  /** Has the next commit ask for a summary of the context as it is now. */
  summarizeAhead(order: Pick<SummaryAhead, 'firstKeptId' | 'contextWindow'>): void {
    const { sessionId, runId } = this.lease;
    this.#summaryAhead = { ...order, sessionId, runId, leafId: leafIdOf(this.#known) };
  }

  /** Appends what was produced, and records the next move before it is made. */
  async commit(produced: readonly EntryBody['kind'][], next: NextMove, fate?: CallFate): Promise<void> {
    if (this.interruptions.isStopped) await this.refreshJobs?.();
    const { worker } = this;
    const known = this.#known;
    const signal = this.interruptions.storeSignal;
    const request = {
      lease: this.lease,
      step: ++this.#step,
      knownLeafId: leafIdOf(known),
      entries: produced.map((kind) => ({ kind })),
      ...this.#unsavedSetup,
      warnings: this.#unsavedWarnings.splice(0),
      spent: this.#spent.splice(0),
      jobs: this.jobs,
      summaryAhead: this.#summaryAhead,
      approvalMode: this.session.approvalMode,
      ...fate,
      next,
    };
    this.draft.flush();
    const commit = (): ReturnType<Worker['store']['commitStep']> =>
      worker.store.commitStep(request, { signal, timeoutMs: STORE_CALL_TIMEOUT_MS });
    const { view, instructionsRevision } = await persist(worker, this.lease, commit, signal);
    this.#unsavedSetup = this.#summaryAhead = undefined;
    await this.#applyView(required(view, 'the view'), instructionsRevision);
  }

  async #applyView(view: RunView, instructionsRevision: number): Promise<void> {
    const { worker } = this;
    const { sessionId } = this.lease;
    const kept = view.contextReset ? { ...this.#known, context: [], contextBytes: 0 } : this.#known;
    let known = withEntries({ ...kept, instructionsRevision }, view.entries);
    for (let cursor = view.contextCursor; cursor;) {
      const request = { sessionId, cursor, limit: 1000 };
      const page = await persist(
        worker,
        this.lease,
        () => worker.sessions.getContext(request),
        this.interruptions.storeSignal,
      );
      known = withEntries(known, page.entries);
      cursor = page.nextCursor;
    }

    this.#view = view;
    this.#known = known;
    this.draft.begin(view.draftId, this.run.runningCallId);
    worker.memory.set(sessionId, known);
    if (this.run.stopRequested) this.interruptions.stop();
  }
}

/** The three reasons for which an execution ends early, and what each of them cuts short. */
export class Interruptions {
  readonly #work = new AbortController();
  readonly #leave = new AbortController();
  readonly #store = new AbortController();
  isStopped = false;

  /** Aborts for any of the three. */
  get workSignal(): AbortSignal {
    return this.#work.signal;
  }

  /** Aborts when the run is leaving this worker. A call on the host then goes on, for the next one. */
  get leaveSignal(): AbortSignal {
    return this.#leave.signal;
  }

  get storeSignal(): AbortSignal {
    return this.#store.signal;
  }

  /** Whether nothing more should begin. */
  get isInterrupted(): boolean {
    return this.#work.signal.aborted;
  }

  /** Whether this is what a wait rejected with because it was interrupted. */
  isInterruption(error: unknown): boolean {
    return [this.#work, this.#leave].some(({ signal }) => signal.aborted && signal.reason === error);
  }

  /** A client stopped the run. What there is so far is still committed. */
  stop(): void {
    this.isStopped = true;
    this.#work.abort();
  }

  /** The worker is shutting down, and hands the run over. */
  drain(): void {
    this.#leave.abort();
    this.#work.abort();
  }

  /** The run is no longer ours, or the worker is out of time. Nothing more is committed. */
  abandon(): void {
    this.drain();
    this.#store.abort();
  }
}
