import { type Bus, connectHost } from '@coppice/bus';
import { gcJob } from '@coppice/jobs';
import { GcReport, type RunGcRequest } from '@coppice/protocol';
import { type Connection, type Service, SERVICE_ATTRIBUTE, traced } from '@coppice/runtime';
import { DUTIES } from './duties';
import { followSchedule, type ScheduleOptions } from './follow-schedule';

/** With less, gc could take a blob in the moment between its upload and the message that refers to it. */
const MIN_WRITE_GRACE_MINUTES = 1;

export interface GcOptions extends ScheduleOptions {
  readonly store: Connection;
  readonly bus: Bus;
}

export async function startGc(options: GcOptions): Promise<Service> {
  const { store, jobs, home, log } = options;
  const host = connectHost(options.bus);
  const schedule = await followSchedule(options);

  async function collect(request: RunGcRequest, signal: AbortSignal): Promise<GcReport> {
    const asked = request.writeGraceMinutes ?? (await schedule.readSettings()).writeGraceMinutes;
    const writeGraceMinutes = Math.max(asked, MIN_WRITE_GRACE_MINUTES);
    const run = {
      request: { ...request, writeGraceMinutes },
      readSettings: schedule.readSettings,
      store,
      host,
      home,
      signal,
    };
    const report = GcReport.create({
      apply: request.apply,
      writeGraceMinutes,
      writeGraceRaised: asked < writeGraceMinutes,
    });
    for (const duty of DUTIES) Object.assign(report, await duty(run));
    log.info({ report }, 'Ran gc');
    return report;
  }

  const worker = await jobs.work(gcJob, (request, signal) =>
    traced('gc', { [SERVICE_ATTRIBUTE]: 'gc', 'coppice.gc.apply': request.apply }, () =>
      collect(request, signal),
    ),
  );
  return {
    async check() {
      await Promise.all([jobs.check(), store.check()]);
    },
    // The schedule stays: other workers may be up, and a tick that is missed is made up at the next start.
    async stop() {
      await schedule.stop();
      await worker.close();
    },
  };
}
