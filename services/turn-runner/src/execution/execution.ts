import { randomUUID } from 'node:crypto';
import {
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
} from '@coppice/protocol';
import { Draft } from '../live/draft';
import type { Runner } from '../runner';
import type { Interruptions } from './interruptions';
import { persist, STORE_CALL_TIMEOUT_MS } from './persist';
import { type KnownSession, leafIdOf, UNKNOWN_SESSION, withEntries } from './session-memory';

export type NextMove = NonNullable<CommitStepRequest['next']>;

export const PROCEED: NextMove = { $case: 'proceed', proceed: true };

/** One runner's try at a run: its lease, and the run as of its last commit. */
export class Execution {
  readonly draft: Draft;
  private step = 0;

  private constructor(
    readonly runner: Runner,
    readonly lease: Lease,
    readonly interruptions: Interruptions,
    private view: RunView,
    private known: KnownSession,
  ) {
    this.draft = new Draft(runner.bus, this.run);
  }

  /** Undefined if the run has ended, or another execution holds it. */
  static async claim(
    runner: Runner,
    owed: RunOwed,
    interruptions: Interruptions,
  ): Promise<Execution | undefined> {
    const known = runner.memory.get(owed.sessionId) ?? UNKNOWN_SESSION;
    const request = {
      ...owed,
      executionId: randomUUID(),
      leaseTtlMs: runner.leaseTtlMs,
      knownLeafId: leafIdOf(known),
      knownInstructionsRevision: known.instructionsRevision,
    };
    const claim = (): ReturnType<Runner['store']['claimRun']> =>
      runner.store.claimRun(request, { timeoutMs: STORE_CALL_TIMEOUT_MS });
    const { lease, view, instructions, instructionsRevision } = await persist(
      runner,
      owed,
      claim,
      interruptions.modelSignal,
    );
    if (!lease || !view) return undefined;

    const isKnown = instructionsRevision !== 0 && instructionsRevision === known.instructionsRevision;
    const execution = new Execution(
      runner,
      lease,
      interruptions,
      view,
      isKnown ? known : { ...known, instructions, instructionsRevision },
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
  async instructions(write: () => Promise<string>): Promise<string> {
    if (!this.known.instructions) this.known = { ...this.known, instructions: await write() };
    return this.known.instructions;
  }

  /** Appends what was produced, and records the next move before it is made. */
  async commit(produced: readonly EntryBody['kind'][], next: NextMove): Promise<void> {
    const { runner, known } = this;
    const signal = this.interruptions.storeSignal;
    const request = {
      lease: this.lease,
      step: ++this.step,
      knownLeafId: leafIdOf(known),
      entries: produced.map((kind) => ({ kind })),
      instructions: known.instructionsRevision === 0 ? known.instructions : '',
      next,
    };
    this.draft.flush();
    const commit = (): ReturnType<Runner['store']['commitStep']> =>
      runner.store.commitStep(request, { signal, timeoutMs: STORE_CALL_TIMEOUT_MS });
    const { view, instructionsRevision } = await persist(runner, this.lease, commit, signal);
    await this.adopt(required(view, 'the view'), instructionsRevision);
  }

  private async adopt(view: RunView, instructionsRevision: number): Promise<void> {
    const { runner } = this;
    const { sessionId } = this.lease;
    const kept = view.contextReset ? { ...this.known, context: [], contextBytes: 0 } : this.known;
    let known = withEntries({ ...kept, instructionsRevision }, view.entries);
    for (let cursor = view.contextCursor; cursor;) {
      const request = { sessionId, cursor, limit: 1000 };
      const page = await persist(
        runner,
        this.lease,
        () => runner.sessions.getContext(request),
        this.interruptions.storeSignal,
      );
      known = withEntries(known, page.entries);
      cursor = page.nextCursor;
    }

    this.view = view;
    this.known = known;
    this.draft.begin(view.draftId, this.run.runningCallId);
    runner.memory.set(sessionId, known);
    if (this.run.stopRequested) this.interruptions.stop();
  }
}
