import { type GatewayLink, newId, type RunLimits } from '@coppice/client';
import { hasProblem, type Input, InputState, ProblemCode, type Queue, type Session } from '@coppice/protocol';
import { type Draft, uploadDraft } from '../composer/draft';
import type { CurrentSession } from '../session/current-session';

export interface Unacknowledged {
  readonly id: string;
  readonly draft: Draft;
  readonly sinceMs: number;
}

export interface OutboxEvents {
  readonly onReturned: (drafts: readonly Draft[]) => void;
  readonly onProblem: (error: unknown) => void;
  /** A request has succeeded or failed. */
  readonly onSettled: () => void;
}

/**
 * Makes a session's requests in the order that the keys were pressed, so that Esc right after Enter takes that
 * message back.
 */
export class Outbox {
  readonly #link: GatewayLink;
  readonly #current: CurrentSession;
  readonly #events: OutboxEvents;
  readonly #sending = new Set<Unacknowledged>();
  #last: Promise<void> = Promise.resolve();
  #open = 0;
  /** The run that was under way when the latest request was answered. */
  #latestRunId: string | undefined;

  constructor(
    link: GatewayLink,
    current: CurrentSession,
    events: OutboxEvents,
    readonly limits: RunLimits = {},
  ) {
    this.#link = link;
    this.#current = current;
    this.#events = events;
  }

  get isEmpty(): boolean {
    return this.#open === 0;
  }

  get sending(): Unacknowledged[] {
    return [...this.#sending];
  }

  get settled(): Promise<void> {
    return this.#last;
  }

  /** The next request waits until the screen has caught up with the session that `work` returns. */
  request(work: () => Promise<Session | undefined>, returnedOnFailure?: Draft): void {
    if (this.#open++ === 0) this.#latestRunId = undefined;
    this.#last = this.#last.then(async () => {
      try {
        const session = await work();
        this.#latestRunId = session?.activeRun?.id ?? this.#latestRunId;
        await this.#current.caughtUp(session);
      } catch (error) {
        if (returnedOnFailure) this.#events.onReturned([returnedOnFailure]);
        this.#events.onProblem(error);
      }
      this.#open--;
      this.#events.onSettled();
    });
  }

  send(draft: Draft, queue: Queue): void {
    const sent = { id: newId(), draft, sinceMs: performance.now() };
    this.#sending.add(sent);
    const submit = async (): Promise<Session | undefined> => {
      const message = await uploadDraft(this.#link, this.#current.profile, draft);
      const handle = await this.#current.readyForPrompt();
      return (await handle.send(message, { ...this.limits, id: sent.id, queue })).session;
    };
    this.request(() => submit().finally(() => this.#sending.delete(sent)), draft);
  }

  /** Stops the turn that is on the screen now, or that a message on its way begins, and never a later one. */
  stop({ returnInputs }: { returnInputs: boolean }): void {
    const shownRunId = this.#current.session?.activeRun?.id;
    this.request(async () => {
      const runId = shownRunId ?? this.#latestRunId;
      const { handle } = this.#current;
      if (!runId || !handle) return returnInputs ? this.#clearQueue() : undefined;
      const { returnedInputs, session } = await handle.abort(runId, { returnInputs });
      this.#giveBack(returnedInputs);
      return session;
    });
  }

  cancelRetry(runId: string): void {
    const { handle } = this.#current;
    this.request(async () => {
      await handle?.cancelRetry(runId).catch(unlessConflict);
      return undefined;
    });
  }

  takeBackAll(): void {
    this.request(() => this.#clearQueue());
  }

  takeBackNewest(): void {
    this.request(async () => {
      const newest = newestOf(this.#current.view?.queue ?? []);
      const status = newest && (await this.#current.handle?.queue.takeBack(newest.id));
      if (status?.input?.state === InputState.CLEARED) this.#giveBack([status.input]);
      return status?.session;
    });
  }

  /** Waits for the rest of a commit whose first events have come, such as the start of a follow-up. */
  catchUp(): void {
    const { handle } = this.#current;
    this.request(async () => handle?.read());
  }

  async #clearQueue(): Promise<undefined> {
    const { session, handle } = this.#current;
    if (handle && session?.pendingInputs) this.#giveBack(await handle.queue.clear());
  }

  #giveBack(inputs: readonly Input[]): void {
    this.#events.onReturned(inputs.flatMap(({ message }) => message ?? []));
  }
}

export function newestOf(queue: readonly Input[]): Input | undefined {
  return queue.toSorted((one, other) => Number(one.submittedAt) - Number(other.submittedAt)).at(-1);
}

function unlessConflict(error: unknown): void {
  if (!hasProblem(error, ProblemCode.CONFLICT)) throw error;
}
