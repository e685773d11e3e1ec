import { randomBytes } from 'node:crypto';
import { describeError } from '@coppice/protocol';
import { OutputBuffer } from '../output/output-buffer';
import { type CommandSpec, describeEnding, runCommand } from './command';

const MAX_RUNNING_PER_SESSION = 16;
const MAX_FINISHED = 100;
const MAX_UNREAD_BYTES = 2 * 1024 * 1024;

type JobSpec = Omit<CommandSpec, 'signal' | 'onOutput'>;

/** A command that goes on after its call has returned. */
export class Job {
  /** Random, so that an id from before a restart never names another job. */
  readonly id: string = `job-${randomBytes(4).toString('hex')}`;
  readonly ended: Promise<void>;
  /** Undefined while it runs. */
  ending: string | undefined;
  private readonly stopping = new AbortController();
  private unread = new OutputBuffer(MAX_UNREAD_BYTES);

  constructor(
    readonly sessionId: string,
    readonly command: string,
    spec: JobSpec,
  ) {
    this.ended = runCommand({
      ...spec,
      signal: this.stopping.signal,
      onOutput: (chunk) => this.unread.append(chunk),
    })
      .then(describeEnding, (error: unknown) => `Couldn't start: ${describeError(error)}`)
      .then((ending) => void (this.ending = ending));
  }

  get state(): string {
    return this.ending ?? 'Running.';
  }

  takeOutput(): Buffer {
    const output = this.unread.contents();
    this.unread = new OutputBuffer(MAX_UNREAD_BYTES);
    return output;
  }

  stop(): Promise<void> {
    this.stopping.abort();
    return this.ended;
  }
}

/** A runner's jobs. Each session sees only its own. */
export class JobTable {
  /** Those that have finished are in the order of their ending. */
  private readonly jobs = new Set<Job>();

  start(sessionId: string, command: string, spec: JobSpec): Job {
    if (this.list(sessionId).filter(isRunning).length >= MAX_RUNNING_PER_SESSION) {
      throw new Error(
        `This session already runs ${MAX_RUNNING_PER_SESSION} jobs, the limit. Stop one first.`,
      );
    }
    const job = new Job(sessionId, command, spec);
    this.jobs.add(job);
    void job.ended.then(() => this.retire(job));
    return job;
  }

  list(sessionId: string): Job[] {
    return [...this.jobs].filter((job) => job.sessionId === sessionId);
  }

  get(sessionId: string, id: string): Job {
    const jobs = this.list(sessionId);
    const job = jobs.find((candidate) => candidate.id === id);
    if (job) return job;
    const known = jobs.map((other) => other.id).join(', ') || 'none';
    throw new Error(
      `This session has no job ${id} on this runner. A job ends with the runner that started it. Jobs here: ${known}.`,
    );
  }

  runningCount(): number {
    return [...this.jobs].filter(isRunning).length;
  }

  async stopSession(sessionId: string): Promise<void> {
    await Promise.all(this.list(sessionId).map((job) => job.stop()));
  }

  async stopAll(): Promise<void> {
    await Promise.all([...this.jobs].map((job) => job.stop()));
  }

  private retire(job: Job): void {
    this.jobs.delete(job);
    this.jobs.add(job);
    const finished = [...this.jobs].filter((other) => !isRunning(other));
    for (const old of finished.slice(0, -MAX_FINISHED)) this.jobs.delete(old);
  }
}

function isRunning(job: Job): boolean {
  return job.ending === undefined;
}
