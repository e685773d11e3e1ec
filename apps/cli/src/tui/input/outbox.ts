import { randomUUID } from 'node:crypto';
import type { GatewayLink } from '@coppice/client';
import {
  hasProblem,
  type Input,
  InputState,
  ProblemCode,
  type Queue,
  required,
  type Session,
  type SubmitInputRequest,
} from '@coppice/protocol';
import { withMessages } from '../../returned-inputs';
import { type Draft, uploaded } from '../composer/draft';
import type { CurrentSession } from '../session/current-session';

export type RunLimits = Partial<Pick<SubmitInputRequest, 'maxSteps' | 'maxCostUsd'>>;

export interface Unacknowledged {
  readonly id: string;
  readonly draft: Draft;
  readonly sinceMs: number;
}

export interface OutboxEvents {
  readonly onReturned: (drafts: readonly Draft[]) => void;
  readonly onProblem: (error: unknown) => void;
  /** A request has been seen through, well or badly. */
  readonly onSettled: () => void;
}

/** Makes a session's requests in the order of their keys, so that Esc right after Enter takes that message back. */
export class Outbox {
  readonly #sending = new Set<Unacknowledged>();
  #last: Promise<void> = Promise.resolve();
  #open = 0;
  /** The run that was under way when the latest request was answered. */
  #latestRunId: string | undefined;

  constructor(
    private readonly link: GatewayLink,
    private readonly current: CurrentSession,
    private readonly events: OutboxEvents,
    readonly limits: RunLimits = {},
  ) {}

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
        await this.current.caughtUp(session);
      } catch (error) {
        if (returnedOnFailure) this.events.onReturned([returnedOnFailure]);
        this.events.onProblem(error);
      }
      this.#open--;
      this.events.onSettled();
    });
  }

  send(draft: Draft, queue: Queue): void {
    const { link } = this;
    const sent = { id: randomUUID(), draft, sinceMs: performance.now() };
    this.#sending.add(sent);
    const submit = async (): Promise<Session | undefined> => {
      const message = await uploaded(link, this.current.profile, draft);
      const { id: sessionId } = await this.current.stored();
      const request = { ...this.limits, sessionId, submissionId: sent.id, message, queue };
      const { status } = await link.call(({ inputs }) =>
        inputs.submitInput({ ...request, environment: link.environment }),
      );
      return status?.session;
    };
    this.request(() => submit().finally(() => this.#sending.delete(sent)), draft);
  }

  /** Stops the turn that is on the screen now, or that a message on its way begins, and never a later one. */
  stop({ returnInputs }: { returnInputs: boolean }): void {
    const shownRunId = this.current.session?.activeRun?.id;
    this.request(async () => {
      const runId = shownRunId ?? this.#latestRunId;
      const sessionId = this.current.session?.id;
      if (!runId) return returnInputs ? this.#clearQueue() : undefined;
      const request = { sessionId, runId, returnInputs, requestId: randomUUID() };
      const { returnedInputs, session } = await this.link.call(({ runs }) => runs.abortRun(request));
      await this.#giveBack(returnedInputs);
      return session;
    });
  }

  cancelRetry(runId: string): void {
    const request = { sessionId: this.current.session?.id, runId };
    this.request(async () => {
      await this.link.client.runs.cancelRetry(request).catch(unlessConflict);
      return undefined;
    });
  }

  takeBackAll(): void {
    this.request(() => this.#clearQueue());
  }

  takeBackNewest(): void {
    this.request(async () => {
      const newest = newestOf(this.current.view?.queue ?? []);
      if (!newest) return undefined;
      const request = { sessionId: newest.sessionId, submissionId: newest.id };
      // After a lost answer the repeat is a conflict too, so the input's own state decides.
      await this.link.call(({ inputs }) => inputs.cancelInput(request)).catch(unlessConflict);
      const { status } = await this.link.call(({ inputs }) => inputs.getInput(request));
      const input = required(status?.input, 'input');
      if (input.state === InputState.CLEARED) await this.#giveBack([input]);
      return status?.session;
    });
  }

  /** Waits for the rest of a commit whose first events have come, such as the start of a follow-up. */
  catchUp(): void {
    const sessionId = this.current.session?.id;
    this.request(
      async () => (await this.link.call(({ sessions }) => sessions.getSession({ sessionId }))).session,
    );
  }

  async #clearQueue(): Promise<undefined> {
    const { session } = this.current;
    if (!session?.pendingInputs) return;
    const request = { sessionId: session.id, requestId: randomUUID() };
    await this.#giveBack((await this.link.call(({ inputs }) => inputs.clearQueue(request))).inputs);
  }

  async #giveBack(inputs: readonly Input[]): Promise<void> {
    this.events.onReturned((await withMessages(this.link, inputs)).flatMap(({ message }) => message ?? []));
  }
}

export function newestOf(queue: readonly Input[]): Input | undefined {
  return queue.toSorted((one, other) => Number(one.submittedAt) - Number(other.submittedAt)).at(-1);
}

function unlessConflict(error: unknown): void {
  if (!hasProblem(error, ProblemCode.CONFLICT)) throw error;
}
