import { EventEmitter, once } from 'node:events';
import {
  type BackgroundJob,
  CoppiceError,
  type ListSessionJobsResponse,
  ProblemCode,
  type RunJobs,
  type RunRef,
} from '@coppice/protocol';
import { Job, type JobOwner, type JobSpec } from './job';

const MAX_RUNNING_PER_SESSION = 16;
const MAX_FINISHED = 100;

/** The host's jobs. A session sees its own, and those of the agents that it spawned. */
export class JobTable {
  /** Each with the revision of its last change. */
  readonly #jobs = new Map<Job, number>();
  /** Each with the revision of its ending, in that order. */
  readonly #finished = new Map<Job, number>();
  readonly #changes = new EventEmitter().setMaxListeners(0);
  #revision = 0;

  /** Counts the changes to all jobs. */
  get revision(): number {
    return this.#revision;
  }

  start(owner: JobOwner, command: string, spec: JobSpec): Job {
    const own = this.list(owner.sessionId).filter((job) => job.owner.sessionId === owner.sessionId);
    if (own.filter(isRunning).length >= MAX_RUNNING_PER_SESSION) {
      throw new Error(
        `This session already runs ${MAX_RUNNING_PER_SESSION} jobs, the limit. Stop one first.`,
      );
    }
    const job = new Job(owner, command, spec, (changed) => {
      if (this.#jobs.has(changed)) this.#recordChange(changed);
    });
    this.#recordChange(job);
    return job;
  }

  list(sessionId: string): Job[] {
    return [...this.#jobs.keys()].filter((job) => sessionsOf(job).includes(sessionId));
  }

  get(sessionId: string, id: string): Job {
    const jobs = this.list(sessionId);
    const job = jobs.find((candidate) => candidate.id === id);
    if (job) return job;
    const known = jobs.map((other) => other.id).join(', ') || 'none';
    throw new CoppiceError(
      ProblemCode.NOT_FOUND,
      `This session has no job ${id}. A restart of Coppice or of its workspace host ends all jobs. Its jobs: ${known}.`,
    );
  }

  runningCount(): number {
    return this.#jobs.size - this.#finished.size;
  }

  runsAny(matches: (job: { rootSessionId: string; cwd: string }) => boolean): boolean {
    return [...this.#jobs.keys()].some(
      ({ isRunning: runs, owner, cwd }) =>
        runs && matches({ rootSessionId: owner.rootSessionId ?? owner.sessionId, cwd }),
    );
  }

  running(sessionId: string): BackgroundJob[] {
    return this.list(sessionId).filter(isRunning).map(summarize);
  }

  report(sessionId: string): Omit<ListSessionJobsResponse, 'revision'> {
    const unreadEndings = [...this.#finished]
      .filter(([job]) => sessionsOf(job).includes(sessionId) && !job.isEndingRead && job.stoppedBy !== 'run')
      .map(([job, revision]) => ({ job: job.summary, revision }));
    return { jobs: this.running(sessionId), unreadEndings, readEndings: readEndings(this.list(sessionId)) };
  }

  async refreshUrls(sessionId: string): Promise<void> {
    await Promise.all(this.list(sessionId).map((job) => job.refreshUrls()));
  }

  /** The sessions with a job that changed after that revision. */
  changedSessions(revision: number): string[] {
    const changed = [...this.#jobs].filter(([, changedAt]) => changedAt > revision);
    return [...new Set(changed.flatMap(([job]) => sessionsOf(job)))];
  }

  async waitForChange(revision: number, signal: AbortSignal): Promise<void> {
    if (this.#revision === revision) await once(this.#changes, 'change', { signal });
  }

  /** Stops that job, or else all of the session's, for the user. Returns those that were running. */
  async stopSession(sessionId: string, id = ''): Promise<BackgroundJob[]> {
    const running = (id ? [this.get(sessionId, id)] : this.list(sessionId)).filter(isRunning);
    await Promise.all(running.map((job) => job.stop('user')));
    return running.map(summarize);
  }

  ofRun(run: RunRef): RunJobs {
    const all = this.list(run.sessionId);
    return {
      started: all
        .filter((job) => isOfRun(job, run) && (job.isRunning || job.stoppedBy === 'run'))
        .map(summarize),
      earlier: all.filter((job) => !isOfRun(job, run) && job.isRunning).map(summarize),
      readEndings: readEndings(all),
    };
  }

  /** Whether a job that the run itself started is still running. */
  runsFor({ sessionId, runId }: RunRef): boolean {
    return this.list(sessionId).some((job) => job.owner.runId === runId && job.isRunning);
  }

  async stopRun(run: RunRef): Promise<void> {
    const started = this.list(run.sessionId).filter((job) => isOfRun(job, run));
    await Promise.all(started.map((job) => job.stop('run')));
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.#jobs.keys()].map((job) => job.stop('shutdown')));
  }

  #recordChange(job: Job): void {
    this.#jobs.set(job, ++this.#revision);
    if (!job.isRunning && !this.#finished.has(job)) this.#finished.set(job, this.#revision);
    for (const old of [...this.#finished.keys()].slice(0, -MAX_FINISHED)) {
      this.#finished.delete(old);
      this.#jobs.delete(old);
    }
    this.#changes.emit('change');
  }
}

function sessionsOf({ owner: { sessionId, rootSessionId } }: Job): string[] {
  return rootSessionId ? [sessionId, rootSessionId] : [sessionId];
}

/** An agent works only while the run that spawned it waits, so its jobs go by their time. */
function isOfRun({ owner, startedAt }: Job, run: RunRef): boolean {
  if (owner.sessionId === run.sessionId) return owner.runId === run.runId;
  return run.startedAt !== undefined && startedAt >= run.startedAt;
}

function readEndings(jobs: readonly Job[]): string[] {
  return jobs.filter((job) => job.isEndingRead).map((job) => job.id);
}

function summarize(job: Job): BackgroundJob {
  return job.summary;
}

function isRunning(job: Job): boolean {
  return job.isRunning;
}
