import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from '@coppice/models';
import { type AssistantMessage, required } from '@coppice/protocol';
import { totalTokens } from '@coppice/thread';
import { type Execution, PROCEED } from './execution';
import {
  decidingFailure,
  type Failure,
  planOutageWait,
  planRetry,
  type RetryPolicy,
  soonestOutage,
} from './retry-policy';

/** Remembers a model call's failures, and what they allow next. Turns and summaries share it. */
export class Retries {
  #retries = 0;
  #brokenReplies = 0;
  /** The failures of this round: a virtual model's real ones are tried in order before any wait. */
  #failures: Failure[] = [];
  readonly #execution: Execution;

  constructor(execution: Execution) {
    this.#execution = execution;
  }

  /** Which of a virtual model's real ones is next. */
  get memberIndex(): number {
    return this.#failures.length;
  }

  nextModel(models: readonly Model[]): Model {
    return required(models[this.memberIndex] ?? models[0], 'a model');
  }

  succeeded(): void {
    this.#retries = this.#brokenReplies = 0;
    this.#failures = [];
  }

  /**
   * Returns once the next try may begin, or the run has failed or waits in the store. What arrived of `partialReply` is appended only if
   * the run fails. Its usage counts either way.
   */
  async failed(
    failure: Failure,
    models: readonly Model[],
    policy: RetryPolicy,
    partialReply?: AssistantMessage,
  ): Promise<void> {
    const execution = this.#execution;
    const failures = this.#failures;
    failures.push(failure);
    if (totalTokens(partialReply?.usage) > 0) this.#brokenReplies++;
    if (failures.length < models.length) {
      if (partialReply) execution.spend(partialReply);
      return execution.commit([], PROCEED);
    }
    const outage = execution.run.unattended ? soonestOutage(failures) : undefined;
    const deciding = outage ?? decidingFailure(failures);
    this.#failures = [];

    const last = outage && execution.lastOutageWait;
    const attempt = ++this.#retries + (last?.attempt ?? 0);
    const brokenReplies = this.#brokenReplies + (execution.lastOutageWait?.brokenReplies ?? 0);
    const now = new Date();
    const clock = { now, timeZone: localTimeZone() };
    const plan = outage
      ? planOutageWait(policy, attempt, outage, clock, last, brokenReplies)
      : planRetry(policy, attempt, deciding, clock);
    const isKept = 'giveUp' in plan && partialReply !== undefined && partialReply.parts.length > 0;
    if (partialReply && !isKept) execution.spend(partialReply);
    if ('giveUp' in plan) {
      const kept = isKept ? [{ $case: 'assistantMessage', assistantMessage: partialReply } as const] : [];
      return execution.commit(kept, { $case: 'fail', fail: plan.giveUp });
    }

    const { delayMs, giveUpAt } = plan;
    const retryAt = new Date(now.getTime() + delayMs);
    const waitToRetry = {
      attempt,
      maxAttempts: giveUpAt ? 0 : policy.maxRetries,
      delayMs,
      retryAt,
      giveUpAt,
      brokenReplies,
      cause: deciding.problem,
    };
    await execution.commit([], { $case: 'waitToRetry', waitToRetry });
    if (!execution.holdsRun) return;
    await sleep(delayMs, undefined, { signal: execution.interruptions.workSignal }).catch(() => undefined);
    await execution.commit([], PROCEED);
  }
}

/** A `TZ` that names no zone leaves the process on UTC, with no usable name for it. */
function localTimeZone(): string {
  const { timeZone } = Intl.DateTimeFormat().resolvedOptions();
  return !timeZone || timeZone === 'Etc/Unknown' ? 'UTC' : timeZone;
}
