export interface Timing {
  readonly medianMs: number;
  readonly p95Ms: number;
}

export interface Rounds {
  readonly rounds: number;
  readonly warmUpRounds: number;
}

/** Times each job once a round, so that whatever else the machine does falls on all of them alike. */
export async function timeSideBySide<Name extends string>(
  jobs: Record<Name, () => Promise<unknown>>,
  { rounds, warmUpRounds }: Rounds,
): Promise<Record<Name, Timing>> {
  const runs = Object.entries<() => Promise<unknown>>(jobs).map(([name, job]) => ({
    name,
    job,
    samplesMs: [] as number[],
  }));
  for (let round = -warmUpRounds; round < rounds; round++) {
    for (const { job, samplesMs } of runs) {
      const startedAt = performance.now();
      await job();
      if (round >= 0) samplesMs.push(performance.now() - startedAt);
    }
  }
  const timings = runs.map(({ name, samplesMs }) => [name, summarize(samplesMs)]);
  return Object.fromEntries(timings) as Record<Name, Timing>;
}

export function summarize(samplesMs: readonly number[]): Timing {
  const sorted = samplesMs.toSorted((a, b) => a - b);
  const at = (share: number): number => sorted[Math.floor((sorted.length - 1) * share)] ?? NaN;
  return { medianMs: at(0.5), p95Ms: at(0.95) };
}
