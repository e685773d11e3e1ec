import { type BackgroundJob, type Entry, Note, type Session } from '@coppice/protocol';
import { age, plural } from './words';

/** The source of a note that says that a job has ended. */
export const JOB_SOURCE = 'job';

export const NO_JOBS = 'No job is running.';
export const OUTSIDE_SANDBOX = 'outside the sandbox';

/** What follows a job's command wherever it is listed. */
export function jobRemarks({ urls, outsideSandbox }: BackgroundJob): string[] {
  return [...(outsideSandbox ? [OUTSIDE_SANDBOX] : []), ...urls];
}

export function jobState({ ending, startedAt }: BackgroundJob, now: Date): string {
  return ending || `started ${age(startedAt ?? now, now)}`;
}

export function jobText(job: BackgroundJob, now: Date): string {
  return [job.id, job.command, jobState(job, now), ...jobRemarks(job)].join(' · ');
}

/** For a footer. Empty with no job. */
export function jobCountText({ jobs, endedJobs }: Pick<Session, 'jobs' | 'endedJobs'>): string {
  if (jobs.length === 0) return endedJobs.length > 0 ? `${plural(endedJobs.length, 'job')} ended` : '';
  return plural(jobs.length, 'job') + (endedJobs.length > 0 ? `, ${endedJobs.length} ended` : '');
}

/** What came of a request to stop that job, or all. */
export function stoppedJobsText(stopped: readonly BackgroundJob[], jobId = ''): string {
  if (stopped.length === 0) return jobId ? `${jobId} had already ended.` : NO_JOBS;
  return `Stopped ${namesOfJobs(stopped)}.`;
}

export function namesOfJobs(jobs: readonly BackgroundJob[]): string {
  return jobs.map(({ id, command }) => `${command} (${id})`).join(', ');
}

/** It holds none of the job's output: only a call's result is masked for the keys that the host lacks. */
export function jobEndNote(job: BackgroundJob): Note {
  return Note.create({ source: JOB_SOURCE, text: `The job ${namesOfJobs([job])} has ended. ${job.ending}` });
}

export function isJobEndNote({ body }: Entry): boolean {
  return body?.kind?.$case === 'note' && body.kind.note.source === JOB_SOURCE;
}
