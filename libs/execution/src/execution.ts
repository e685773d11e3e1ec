import { randomUUID } from 'node:crypto';
import {
  type AssistantMessage,
  type CommitStepRequest,
  type Entry,
  type EntryBody,
  type Lease,
  type OpenCall,
  required,
  type Run,
  type RunOwed,
  RunState,
  type RunView,
  type Session,
  type Spend,
} from '@coppice/protocol';
import { Draft } from './draft';
import type { Worker } from './worker';
import type { Interruptions } from './interruptions';
import { persist, STORE_CALL_TIMEOUT_MS } from './persist';
import { type KnownSession, leafIdOf, UNKNOWN_SESSION, withEntries } from './session-memory';

export type NextMove = NonNullable<CommitStepRequest['next']>;

export const PROCEED: NextMove = { $case: 'proceed', proceed: true };

/** One worker's try at a run: its lease, and the run as of its last commit. */
export class Execution {
  readonly draft: Draft;
  private step = 0;
  private spent: Spend[] = [];

  private constructor(
    readonly worker: Worker,
    readonly lease: Lease,
    readonly interruptions: Interruptions,
    private view: RunView,
    private known: KnownSession,
    private readonly roleInstructions: string,
  ) {
    this.draft = new Draft(worker.bus, this.run);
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
    const { lease, view, instructions, instructionsRevision, roleInstructions } = await persist(
      worker,
      owed,
      claim,
      interruptions.modelSignal,
    );
    if (!lease || !view) return undefined;

    const isKnown = instructionsRevision !== 0 && instructionsRevision === known.instructionsRevision;
    const execution = new Execution(
      worker,
      lease,
      interruptions,
      view,
      isKnown ? known : { ...known, instructions, instructionsRevision },
      roleInstructions,
    );
    await execution.adopt(view, instructionsRevision);
    return execution;
  }

  get run(): Run {
    return required(this.view.run, 'the run');
  }

  get session(): Session {
    return required(this.view.session, 'the session');
  }

  get context(): readonly Entry[] {
    return this.known.context;
  }

  get openCalls(): readonly OpenCall[] {
    return this.view.openCalls;
  }

  get holdsRun(): boolean {
    return this.run.state === RunState.RUNNING;
  }

  /** The session's instructions. If it has none they are written now, and stored with the next step. */
  async instructions(write: (roleInstructions: string) => Promise<string>): Promise<string> {
    if (!this.known.instructions)
      this.known = { ...this.known, instructions: await write(this.roleInstructions) };
    return this.known.instructions;
  }

  /** Has the next commit count a model call whose reply won't be an entry. */
  spend({ model, usage }: AssistantMessage): void {
    if (usage && usage.inputTokens + usage.outputTokens > 0) this.spent.push({ model, usage });
  }

  /** Appends what was produced, and records the next move before it is made. */
  async commit(produced: readonly EntryBody['kind'][], next: NextMove): Promise<void> {
    const { worker, known } = this;
    const signal = this.interruptions.storeSignal;
    const request = {
      lease: this.lease,
      step: ++this.step,
      knownLeafId: leafIdOf(known),
      entries: produced.map((kind) => ({ kind })),
      instructions: known.instructionsRevision === 0 ? known.instructions : '',
      spent: this.spent.splice(0),
      next,
    };
    this.draft.flush();
    const commit = (): ReturnType<Worker['store']['commitStep']> =>
      worker.store.commitStep(request, { signal, timeoutMs: STORE_CALL_TIMEOUT_MS });
    const { view, instructionsRevision } = await persist(worker, this.lease, commit, signal);
    await this.adopt(required(view, 'the view'), instructionsRevision);
  }

  private async adopt(view: RunView, instructionsRevision: number): Promise<void> {
    const { worker } = this;
    const { sessionId } = this.lease;
    const kept = view.contextReset ? { ...this.known, context: [], contextBytes: 0 } : this.known;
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

    this.view = view;
    this.known = known;
    this.draft.begin(view.draftId, this.run.runningCallId);
    worker.memory.set(sessionId, known);
    if (this.run.stopRequested) this.interruptions.stop();
  }
}
