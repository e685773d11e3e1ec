import { setTimeout as sleep } from 'node:timers/promises';
import type { Model } from '@coppice/models';
import { type EntryBody, required } from '@coppice/protocol';
import { type Execution, PROCEED } from './execution';
import { type Failure, planRetry, type RetryPolicy } from './retry-policy';

/** Remembers a model call's failures, and what they allow next. Turns and summaries share it. */
export class Retries {
  private retries = 0;
  /** The failures of this round: a virtual model's real ones are tried in order before any wait. */
  private failures: Failure[] = [];

  constructor(private readonly execution: Execution) {}

  nextModel(models: readonly Model[]): Model {
    return required(models[this.failures.length] ?? models[0], 'a model');
  }

  succeeded(): void {
    this.retries = 0;
    this.failures = [];
  }

  /** Returns once the next try may begin, or the run has failed. `kept` is appended only if it fails. */
  async failed(
    failure: Failure,
    models: readonly Model[],
    policy: RetryPolicy,
    kept: readonly EntryBody['kind'][] = [],
  ): Promise<void> {
    const { execution, failures } = this;
    failures.push(failure);
    if (failures.length < models.length) return execution.commit([], PROCEED);
    const deciding = failures.find(({ problem }) => problem.retryable) ?? failures[0] ?? failure;
    this.failures = [];

    const attempt = ++this.retries;
    const plan = planRetry(policy, attempt, deciding);
    if ('giveUp' in plan) return execution.commit(kept, { $case: 'fail', fail: plan.giveUp });

    const { delayMs } = plan;
    const retryAt = new Date(Date.now() + delayMs);
    const waitToRetry = {
      attempt,
      maxAttempts: policy.maxRetries,
      delayMs,
      retryAt,
      cause: deciding.problem,
    };
    await execution.commit([], { $case: 'waitToRetry', waitToRetry });
    await sleep(delayMs, undefined, { signal: execution.interruptions.modelSignal }).catch(() => undefined);
    if (execution.holdsRun) await execution.commit([], PROCEED);
  }
}
