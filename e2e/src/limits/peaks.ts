import { readFileSync } from 'node:fs';

const SAMPLE_INTERVAL_MS = 50;

/** The most resident memory that each kind of process has had. Empty on any system but Linux. */
export class Peaks {
  readonly megabytes = new Map<string, number>();

  sample(name: string, pid: number | undefined): void {
    const kilobytes = Number(/VmHWM:\s*(\d+)/.exec(statusOf(pid))?.[1]);
    if (kilobytes / 1024 > (this.megabytes.get(name) ?? 0)) this.megabytes.set(name, kilobytes / 1024);
  }

  /** A process's peak goes when it does, so it is sampled until its end. */
  async during<Result>(name: string, pid: number | undefined, end: Promise<Result>): Promise<Result> {
    const timer = setInterval(() => this.sample(name, pid), SAMPLE_INTERVAL_MS);
    return end.finally(() => clearInterval(timer));
  }
}

function statusOf(pid: number | undefined): string {
  try {
    return readFileSync(`/proc/${pid}/status`, 'utf8');
  } catch {
    return '';
  }
}
