import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { GatewayClient, GatewayLink } from '@coppice/client';
import { describeError, hasProblem, type Input, ProblemCode, Queue, type Session } from '@coppice/protocol';
import { inputIdOf } from './busy-model';
import type { Dice } from './dice';
import type { Operation } from './history';

/** Shorter than the longest faults, so that some outcomes are unknown. */
const REQUEST_TIMEOUT_MS = 5000;
const MAX_WAITING_INPUTS = 3;

/** Resolves with the inputs that it took out of the queues. */
type Request = (client: GatewayClient, options: { signal: AbortSignal }) => Promise<readonly Input[]>;

/** Someone who keeps one session busy, through any gateway, and notes each request and its answer. */
export class User {
  readonly operations: Operation[] = [];
  private submissions = 0;

  constructor(
    private readonly links: readonly GatewayLink[],
    private readonly dice: Dice,
    private readonly view: { readonly session: Session },
  ) {}

  async workUntil(stop: AbortSignal): Promise<void> {
    while (!stop.aborted) {
      await this.act();
      await sleep(this.dice.between(500, 4000), undefined, { signal: stop }).catch(() => undefined);
    }
  }

  private async act(): Promise<void> {
    const { activeRun, pendingInputs } = this.view.session;
    const roll = this.dice.between(1, 100);
    if (!activeRun) return this.submit('prompt', ++this.submissions);
    if (roll <= 10) return this.abort(activeRun.id, roll <= 4);
    if (roll <= 20) return this.submit('resend', this.dice.between(1, this.submissions));
    if (roll <= 30 || pendingInputs >= MAX_WAITING_INPUTS) return this.clear();
    return this.submit(roll <= 65 ? 'steer' : 'follow-up', ++this.submissions);
  }

  private submit(kind: Operation['kind'], number: number): Promise<void> {
    const inputId = inputIdOf(number);
    const request = {
      sessionId: this.view.session.id,
      submissionId: inputId,
      message: { text: inputId },
      queue: kind === 'steer' ? Queue.STEERING : Queue.FOLLOW_UP,
    };
    return this.send({ kind, inputId }, ({ inputs }, options) =>
      inputs.submitInput(request, options).then(() => []),
    );
  }

  private clear(): Promise<void> {
    const request = { sessionId: this.view.session.id, requestId: randomUUID() };
    return this.send(
      { kind: 'clear' },
      async ({ inputs }, options) => (await inputs.clearQueue(request, options)).inputs,
    );
  }

  private abort(runId: string, returnInputs: boolean): Promise<void> {
    const request = { sessionId: this.view.session.id, runId, returnInputs, requestId: randomUUID() };
    return this.send(
      { kind: returnInputs ? 'abort-and-return' : 'abort' },
      async ({ runs }, options) => (await runs.abortRun(request, options)).returnedInputs,
    );
  }

  private async send(operation: Pick<Operation, 'kind' | 'inputId'>, request: Request): Promise<void> {
    const signal = AbortSignal.timeout(REQUEST_TIMEOUT_MS);
    try {
      const returned = await this.dice.pick(this.links).call((client) => request(client, { signal }), signal);
      this.operations.push({ ...operation, outcome: 'acknowledged', returned: returned.map(({ id }) => id) });
    } catch (error) {
      const isUnknown = signal.aborted || (hasProblem(error, ProblemCode.UNAVAILABLE) && error.retryable);
      const outcome = isUnknown ? 'unknown' : 'refused';
      this.operations.push({ ...operation, outcome, error: describeError(error) });
    }
  }
}
