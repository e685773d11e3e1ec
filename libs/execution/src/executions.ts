import { setTimeout as sleep } from 'node:timers/promises';
import { owedRuns, runStops, sessionHoldups, type Subscription } from '@coppice/bus';
import {
  CoppiceError,
  hasProblem,
  type Lease,
  type Problem,
  ProblemCode,
  type RunOwed,
  toProblem,
} from '@coppice/protocol';
import { retryWhileUnavailable, SERVICE_ATTRIBUTE, traced } from '@coppice/runtime';
import { isWritingFiles, projectOfSession } from '@coppice/thread';
import { Execution, Interruptions, type NextMove, PROCEED } from './execution';
import { checkSpace, environmentIds, persist, STORE_CALL_TIMEOUT_MS, type Worker } from './worker';

/** Two renewals in a row can fail, and a lease still holds. */
const RENEWALS_A_LEASE = 4;
/** Past this a worker leaves wake-ups to others; the sweep repeats them. */
const MAX_EXECUTIONS = 2000;
/** Within the 10 s that Docker allows between SIGTERM and SIGKILL. */
const DRAIN_DEADLINE_MS = 8000;

const HAND_OVER: NextMove = { $case: 'handOver', handOver: true };

const PLAIN_ENVIRONMENT =
  "This session has no terminal's variables, so it runs with a plain login environment and the keys that " +
  "`coppice login` saved. A prompt from a terminal on the gateway's machine gives it that terminal's variables.";

/** Prepares an execution, and returns what makes its next move. Each move ends in a commit. */
export type Begin = (execution: Execution) => Promise<() => Promise<void>>;

interface Slot {
  readonly interruptions: Interruptions;
  lease?: Lease;
  /** A wake-up came while this execution was ending, and may be for the run's next one. */
  wokenAgain: boolean;
  done?: Promise<void>;
}

const { keyOf } = owedRuns;

/** The runs that one worker is working on. It keeps their leases, and hears of their stops. */
export class Executions {
  readonly #byRun = new Map<string, Slot>();
  readonly #closing = new AbortController();
  readonly #renewing: Promise<void>;
  #stops: Subscription | undefined;
  #isDraining = false;
  readonly #worker: Worker;
  readonly #begin: Begin;

  private constructor(worker: Worker, begin: Begin) {
    this.#worker = worker;
    this.#begin = begin;
    this.#renewing = this.#renewLeasesUntil(this.#closing.signal);
  }

  static async start(worker: Worker, begin: Begin): Promise<Executions> {
    const executions = new Executions(worker, begin);
    executions.#stops = await worker.bus.subscribe(runStops, (signal) => executions.#stop(signal));
    return executions;
  }

  /** Throws while a full disk holds a run up. */
  check(): void {
    checkSpace(this.#worker);
  }

  /** Resolves when the execution that this begins, if any, has ended. It never rejects. */
  async wake(owed: RunOwed): Promise<void> {
    const current = this.#byRun.get(keyOf(owed));
    if (current) current.wokenAgain = true;
    if (current || this.#isDraining || this.#byRun.size >= MAX_EXECUTIONS) return;

    const slot: Slot = { interruptions: new Interruptions(), wokenAgain: false };
    this.#byRun.set(keyOf(owed), slot);
    const attributes = {
      [SERVICE_ATTRIBUTE]: this.#worker.service,
      'coppice.session': owed.sessionId,
      'coppice.run': owed.runId,
    };
    slot.done = traced('execute run', attributes, () => this.#execute(owed, slot))
      .catch((error: unknown) => this.#report(error, owed, slot))
      .finally(() => {
        this.#byRun.delete(keyOf(owed));
        if (slot.wokenAgain) void this.wake(owed);
      });
    await slot.done;
  }

  /** Hands every run over, or gives up on those that can't be in time: their leases will run out. */
  async close(): Promise<void> {
    this.#isDraining = true;
    const slots = [...this.#byRun.values()];
    for (const { interruptions } of slots) interruptions.drain();
    const deadline = setTimeout(
      () => slots.forEach(({ interruptions }) => interruptions.abandon()),
      DRAIN_DEADLINE_MS,
    );
    await Promise.all(slots.map(async ({ done }) => done));
    clearTimeout(deadline);
    this.#closing.abort();
    await Promise.all([this.#renewing, this.#stops?.close()]);
  }

  #stop(run: RunOwed): void {
    this.#byRun.get(keyOf(run))?.interruptions.stop();
  }

  async #renewLeasesUntil(signal: AbortSignal): Promise<void> {
    const { store, leaseTtlMs, log } = this.#worker;
    const intervalMs = Math.ceil(leaseTtlMs / RENEWALS_A_LEASE);
    const renew = async (): Promise<void> => {
      const leases = [...this.#byRun.values()].flatMap(({ lease }) => lease ?? []);
      if (leases.length === 0) return;
      const { lost, stopping } = await store.renewLeases(
        { leases, leaseTtlMs },
        { signal, timeoutMs: intervalMs },
      );
      for (const lease of lost) {
        const slot = this.#byRun.get(keyOf(lease));
        if (slot?.lease?.epoch === lease.epoch) slot.interruptions.abandon();
      }
      for (const lease of stopping) this.#stop(lease);
    };

    while (!signal.aborted) {
      try {
        await sleep(intervalMs, undefined, { signal });
        await retryWhileUnavailable(renew, signal);
      } catch (error) {
        if (!signal.aborted) log.warn({ err: error }, 'Leases could not be renewed');
      }
    }
  }

  async #execute(owed: RunOwed, slot: Slot): Promise<void> {
    const worker = this.#worker;
    const { interruptions } = slot;
    try {
      const execution = await Execution.claim(worker, owed, interruptions);
      if (!execution) return;
      slot.lease = execution.lease;
      await this.#drive(execution);
    } catch (error) {
      const isCutOff = slot.lease ? interruptions.storeSignal.aborted : interruptions.isInterrupted;
      if (isCutOff || hasProblem(error, ProblemCode.LEASE_LOST)) throw error;
      if (!(error instanceof CoppiceError)) worker.log.error({ err: error }, 'A run failed unexpectedly');
      await giveUp(worker, slot.lease ?? { ...owed, epoch: 0 }, toProblem(error), interruptions.storeSignal);
    }
  }

  /** Takes a run from wherever it stands to its end, or to where it no longer needs this worker. */
  async #drive(execution: Execution): Promise<void> {
    const { interruptions } = execution;
    try {
      await execution.readContext();
      await this.#settleEnvironment(execution);
      if (!execution.holdsRun) return;
      const move = await this.#begin(execution);
      while (execution.holdsRun) {
        // If the run was stopped, the store ends it instead.
        if (interruptions.isInterrupted) await execution.commit([], HAND_OVER);
        else await move();
      }
    } catch (error) {
      if (interruptions.isInterruption(error)) await execution.commit([], HAND_OVER);
      else if (!hasProblem(error, ProblemCode.HOST_OFFLINE)) throw error;
      else await execution.commit([], { $case: 'waitForHost', waitForHost: toProblem(error) });
    } finally {
      await execution.draft.close();
    }
  }

  async #settleEnvironment(execution: Execution): Promise<void> {
    const { environments } = this.#worker;
    const { session, run } = execution;
    // A run that only rewinds or writes files needs no environment. Keep the session's one warning for a run that does.
    if (isWritingFiles(run) || (run.rewind && !run.summary)) return;
    // A personal host keeps its sessions' variables itself.
    if (session.host) return;
    const ids = environmentIds(session, run.id);
    await environments.waitForResend(ids);
    const found = await environments.find(ids, session.profile, projectOfSession(session));
    if (!found?.isPlain || session.spawn || !environments.shouldWarn(session.id)) return;
    execution.warn([PLAIN_ENVIRONMENT]);
    // Stored at once, since it explains a failure for want of a key. But this commit would clear a running call.
    if (execution.openCalls.length === 0) await execution.commit([], PROCEED);
  }

  #report(error: unknown, owed: RunOwed, { interruptions }: Slot): void {
    const isExpected =
      interruptions.storeSignal.aborted || hasProblem(error, ProblemCode.LEASE_LOST, ProblemCode.NOT_FOUND);
    this.#worker.log[isExpected ? 'debug' : 'error'](
      { ...owed, err: error },
      'An execution ended without its run',
    );
  }
}

/** Fails a run with its cause. If the store won't record even that, the sweep offers the run again. */
async function giveUp(worker: Worker, lease: Lease, problem: Problem, signal: AbortSignal): Promise<void> {
  const options = { signal, timeoutMs: STORE_CALL_TIMEOUT_MS };
  try {
    await persist(worker, lease, () => worker.store.giveUpRun({ lease, problem }, options), signal);
  } catch (error) {
    if (!signal.aborted && !hasProblem(error, ProblemCode.LEASE_LOST, ProblemCode.NOT_FOUND))
      worker.bus.publish(sessionHoldups(lease.sessionId), { runId: lease.runId, problem });
    throw error;
  }
}
