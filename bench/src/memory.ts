import { setTimeout as sleep } from 'node:timers/promises';
import { ALL_SERVICES } from '@coppice/protocol';
import { percentile } from './measure';
import { residentBytes } from './process-memory';
import { createSession, forkSession, MODES, type Product, takeTurn, withProduct } from './product';
import { printTable, showBytes } from './report';
import { createTextSource } from './varied-text';

const SOAK_MINUTES = Number(process.env['BENCH_MINUTES'] ?? 10);
const PERIODS = 5;
/** V8 gives memory back up to 100 s after work has stopped. */
const IDLE_MS = 120_000;
const TURNS_A_SESSION = 10;
const TURN_INTERVAL_MS = 100;
/** The system may drop a mapped file's pages at any time, which could hide growth in the rest. */
const MEASURES = [
  ['All', 'VmRSS'],
  ['Not of files', 'RssAnon'],
] as const;

/** Both modes at once: the load is paced, and nothing here is timed. */
export async function benchMemory(): Promise<void> {
  const periods = Array.from(
    { length: PERIODS },
    (_, index) => `To minute ${((index + 1) * SOAK_MINUTES) / PERIODS}`,
  );
  const rows = await Promise.all(MODES.map((mode) => withProduct(mode, soak)));
  printTable('Resident memory of the services', [
    ['Mode', 'Pages', 'Idle', ...periods, 'Idle again', 'Turns'],
    ...rows.flat(),
  ]);
}

async function soak(product: Product): Promise<string[][]> {
  const { cluster, client } = product;
  const pids = [...new Set(ALL_SERVICES.flatMap((name) => cluster.pids(name)))];
  const resident = (): number[] =>
    MEASURES.map(([, field]) => pids.reduce((sum, pid) => sum + residentBytes(pid, field), 0));
  const nextText = createTextSource();
  let turns = 0;
  const converse = async (): Promise<void> => {
    const sessionId = await createSession(product);
    for (let count = 0; count < TURNS_A_SESSION; count++, turns++)
      await Promise.all([takeTurn(product, sessionId, nextText()), sleep(TURN_INTERVAL_MS)]);
    await client.sessions.getContext({ sessionId: await forkSession(product, sessionId) });
    await client.search.searchSessions({ query: nextText(20) });
    await client.sessions.listSessions({});
  };
  const idle = (): Promise<number[]> => sleep(IDLE_MS).then(resident);

  await converse();
  const figures = [await idle()];
  for (let period = 0; period < PERIODS; period++) {
    const samples: number[][] = [];
    const endsAt = performance.now() + (SOAK_MINUTES * 60_000) / PERIODS;
    while (performance.now() < endsAt) samples.push(await converse().then(resident));
    figures.push(MEASURES.map((_, index) => percentile(column(samples, index), 0.5)));
  }
  figures.push(await idle());
  return MEASURES.map(([name], index) => [
    cluster.mode,
    name,
    ...column(figures, index).map(showBytes),
    String(turns),
  ]);
}

function column(rows: readonly number[][], index: number): number[] {
  return rows.map((row) => row[index] ?? NaN);
}
