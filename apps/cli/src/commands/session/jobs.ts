import { jobRemarks, NO_JOBS, stoppedJobsText } from '@coppice/thread';
import type { Cli, Report } from '../../cli';
import { UsageError } from '../../failure';
import { openSession } from '../../gateway';
import { jobJson } from '../../json/sessions';
import { table } from '../../render/table';
import { age } from '../../render/words';

export async function run(cli: Cli, [id, action = 'list', jobId]: string[]): Promise<Report> {
  const isStop = action.toLowerCase() === 'stop';
  if (isStop ? !jobId : action.toLowerCase() !== 'list' || jobId !== undefined)
    throw new UsageError('Write `session jobs ID`, or `session jobs ID stop JOB`. JOB is an id, or `all`.');
  const { handle, session } = await openSession(cli, id);
  const one = jobId?.toLowerCase() === 'all' ? undefined : jobId;
  const stopped = isStop ? await handle.stopJobs(one) : undefined;
  const jobs = await handle.jobs();
  const json = { sessionId: session.id, jobs: jobs.map(jobJson), stopped: stopped?.map(jobJson) };
  if (stopped) return { json, lines: [stoppedJobsText(stopped, one)] };
  const now = new Date();
  const rows = jobs.map((job) => [
    job.id,
    age(job.startedAt ?? now, now),
    [job.command, ...jobRemarks(job)].join(' · '),
  ]);
  return { json, lines: rows.length > 0 ? table(['JOB', 'STARTED', 'COMMAND'], rows) : [NO_JOBS] };
}
