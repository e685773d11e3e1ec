export interface Timing {
  readonly medianMs: number;
  readonly p95Ms: number;
}

export interface Rounds {
  readonly rounds: number;
  readonly warmUpRounds: number;
  /** How often a job runs in each round, by its name, if more than once. */
  readonly repeats?: Readonly<Record<string, number>>;
}

/** Times each job once a round, so that whatever else the machine does falls on all of them alike. */
export async function timeSideBySide<Name extends string>(
  jobs: Record<Name, () => Promise<unknown>>,
  { rounds, warmUpRounds, repeats }: Rounds,
): Promise<Record<Name, Timing>> {
  const runs = Object.entries<() => Promise<unknown>>(jobs).map(([name, job]) => ({
    name,
    job,
    samplesMs: [] as number[],
  }));
  for (let round = -warmUpRounds; round < rounds; round++) {
    for (const { name, job, samplesMs } of runs) {
      for (let repeat = 0; repeat < (repeats?.[name] ?? 1); repeat++) {
        const ms = await timeOf(job);
        if (round >= 0) samplesMs.push(ms);
      }
    }
  }
  const timings = runs.map(({ name, samplesMs }) => [name, summarize(samplesMs)]);
  return Object.fromEntries(timings) as Record<Name, Timing>;
}

export async function timeOf(job: () => Promise<unknown>): Promise<number> {
  const startedAt = performance.now();
  await job();
  return performance.now() - startedAt;
}

export function summarize(samplesMs: readonly number[]): Timing {
  return { medianMs: percentile(samplesMs, 0.5), p95Ms: percentile(samplesMs, 0.95) };
}

export function percentile(samples: readonly number[], share: number): number {
  return samples.toSorted((a, b) => a - b)[Math.floor((samples.length - 1) * share)] ?? NaN;
}
