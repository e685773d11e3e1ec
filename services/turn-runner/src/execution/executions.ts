import { hasProblem, type Lease, ProblemCode, type RunOwed } from '@coppice/protocol';
import { SERVICE_ATTRIBUTE, traced } from '@coppice/runtime';
import type { Runner } from '../runner';
import { runTurn } from '../turn/run-turn';
import { Execution } from './execution';
import { Interruptions } from './interruptions';

/** Past this a runner leaves wake-ups to others; the sweep repeats them. */
const MAX_EXECUTIONS = 2000;

interface Slot {
  readonly interruptions: Interruptions;
  lease?: Lease;
  /** A wake-up came while this execution was ending, and may be for the run's next one. */
  wokenAgain: boolean;
  done?: Promise<void>;
}

/** The runs that this runner is working on. */
export class Executions {
  private readonly byRun = new Map<string, Slot>();
  private isDraining = false;

  constructor(private readonly runner: Runner) {}

  get leases(): Lease[] {
    return [...this.byRun.values()].flatMap(({ lease }) => (lease ? [lease] : []));
  }

  wake(owed: RunOwed): void {
    const current = this.byRun.get(owed.runId);
    if (current) current.wokenAgain = true;
    if (current || this.isDraining || this.byRun.size >= MAX_EXECUTIONS) return;

    const slot: Slot = { interruptions: new Interruptions(), wokenAgain: false };
    this.byRun.set(owed.runId, slot);
    const attributes = {
      [SERVICE_ATTRIBUTE]: 'turn-runner',
      'coppice.session': owed.sessionId,
      'coppice.run': owed.runId,
    };
    slot.done = traced('execute run', attributes, () => this.execute(owed, slot))
      .catch((error: unknown) => this.report(error, owed, slot))
      .finally(() => {
        this.byRun.delete(owed.runId);
        if (slot.wokenAgain) this.wake(owed);
      });
  }

  stop(runId: string): void {
    this.byRun.get(runId)?.interruptions.stop();
  }

  lose(lease: Lease): void {
    const slot = this.byRun.get(lease.runId);
    if (slot?.lease?.epoch === lease.epoch) slot.interruptions.abandon();
  }

  /** Hands every run over, or gives up on those that can't be within `deadlineMs`: their leases will run out. */
  async drain(deadlineMs: number): Promise<void> {
    this.isDraining = true;
    const slots = [...this.byRun.values()];
    for (const { interruptions } of slots) interruptions.drain();
    const deadline = setTimeout(
      () => slots.forEach(({ interruptions }) => interruptions.abandon()),
      deadlineMs,
    );
    await Promise.all(slots.map(async ({ done }) => done));
    clearTimeout(deadline);
  }

  private async execute(owed: RunOwed, slot: Slot): Promise<void> {
    const execution = await Execution.claim(this.runner, owed, slot.interruptions);
    if (!execution) return;
    slot.lease = execution.lease;
    try {
      await runTurn(execution);
    } finally {
      await execution.draft.close();
    }
  }

  private report(error: unknown, owed: RunOwed, { interruptions }: Slot): void {
    const isExpected =
      interruptions.storeSignal.aborted || hasProblem(error, ProblemCode.LEASE_LOST, ProblemCode.NOT_FOUND);
    this.runner.log[isExpected ? 'debug' : 'error'](
      { ...owed, err: error },
      'An execution ended without its run',
    );
  }
}
