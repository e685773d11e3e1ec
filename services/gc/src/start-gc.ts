import { gcJob } from '@coppice/jobs';
import { GcReport, type RunGcRequest } from '@coppice/protocol';
import { type Connection, type Service, SERVICE_ATTRIBUTE, traced } from '@coppice/runtime';
import type { Duty } from './duties/duty';
import { maintainDatabase } from './duties/maintain-database';
import { followSchedule, type ScheduleOptions } from './follow-schedule';

/** In order. The database comes last, so that its vacuum reclaims what the others have deleted. */
const DUTIES: readonly Duty[] = [maintainDatabase];

export interface GcOptions extends ScheduleOptions {
  readonly store: Connection;
}

export async function startGc(options: GcOptions): Promise<Service> {
  const { store, jobs, log } = options;

  async function collect(request: RunGcRequest, signal: AbortSignal): Promise<GcReport> {
    const report = GcReport.create({ apply: request.apply });
    for (const duty of DUTIES) Object.assign(report, await duty(request, store, signal));
    log.info({ report }, 'Ran gc');
    return report;
  }

  const worker = await jobs.work(gcJob, (request, signal) =>
    traced('gc', { [SERVICE_ATTRIBUTE]: 'gc', 'coppice.gc.apply': request.apply }, () =>
      collect(request, signal),
    ),
  );
  const stopFollowing = await followSchedule(options);
  return {
    async check() {
      await Promise.all([jobs.check(), store.check()]);
    },
    // The schedule stays: other workers may be up, and a tick that is missed is made up at the next start.
    async stop() {
      await stopFollowing();
      await worker.close();
    },
  };
}
