import { createWorker, Executions, type WorkerOptions } from '@coppice/execution';
import { type Jobs, summaryJob } from '@coppice/jobs';
import type { Service } from '@coppice/runtime';
import { beginSummary } from './begin-summary';

export async function startCompactor(options: WorkerOptions & { readonly jobs: Jobs }): Promise<Service> {
  const { store, bus, jobs } = options;
  const executions = await Executions.start(createWorker('compactor', options), beginSummary);
  const intake = await jobs.work(summaryJob, (owed) => executions.wake(owed).then(() => owed));
  return {
    async check() {
      executions.check();
      await Promise.all([store.check(), bus.check(), jobs.check()]);
    },
    async stop() {
      await Promise.all([intake.close(), executions.close()]);
    },
  };
}
