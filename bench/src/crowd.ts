import { randomUUID } from 'node:crypto';
import { availableParallelism } from 'node:os';
import { withStackDatabase } from '@coppice/testing';
import type { Sql } from 'postgres';
import { untilFollowed } from './followers';
import { summarize, timeOf } from './measure';
import { withModelProcess } from './model-process';
import { type LangGraph, withLangGraph } from './peers/langgraph';
import { cpuMs, familyCpuMs } from './process-cpu';
import { createSession, type Product, takeTurn, useModelAt, withProduct } from './product';
import { printTable, showMs, showRatio } from './report';
import { createTextSource } from './varied-text';

const SESSIONS = 50;
const TURNS = 10;
/** A session that ends gives its place to a new one, so a round is long beside the work that trails it. */
const SESSIONS_IN_A_ROW = 3;
const TURNS_A_ROUND = SESSIONS * SESSIONS_IN_A_ROW * TURNS;
const ROUNDS = 5;
/** V8 goes on optimizing either side for some thousands of turns. */
const WARM_UP_ROUNDS = 2;
const STACK_PROCESSES = ['gateway', 'session-store', 'turn-runner', 'postgres', 'nats'];

interface Side {
  readonly name: string;
  /** The processor time used so far, by process. */
  readonly meters: Readonly<Record<string, () => number>>;
  newSession(): Promise<string>;
  takeTurn(sessionId: string, text: string): Promise<void>;
  /** Waits for the work that trails a round, so that it doesn't fall on the other side's. */
  settle?(): Promise<void>;
}

export function benchCrowd(): Promise<void> {
  return withModelProcess((model) =>
    withProduct('stack', (product) =>
      withLangGraph(model, 'usual', (peer) =>
        withStackDatabase(product.cluster, (sql) => {
          useModelAt(product, model.baseUrl);
          const shared = { benchmark: () => cpuMs(process.pid), model: () => cpuMs(model.pid) };
          return compare(coppiceSide(product, sql, shared), langGraphSide(peer, shared));
        }),
      ),
    ),
  );
}

function coppiceSide(product: Product, sql: Sql, shared: Side['meters']): Side {
  const meterOf = (name: string) => (): number =>
    product.cluster.pids(name).reduce((sum, pid) => sum + familyCpuMs(pid), 0);
  return {
    name: 'Coppice, stack',
    meters: { ...shared, ...Object.fromEntries(STACK_PROCESSES.map((name) => [name, meterOf(name)])) },
    newSession: () => createSession(product),
    takeTurn: (id, text) => takeTurn(product, id, text),
    settle: () => untilFollowed(sql),
  };
}

function langGraphSide(peer: LangGraph, shared: Side['meters']): Side {
  return {
    name: 'LangGraph',
    meters: { ...shared, postgres: () => familyCpuMs(peer.postgresPid) },
    newSession: () => Promise.resolve(randomUUID()),
    takeTurn: (id, text) => peer.takeTurn(id, text),
  };
}

/** The work that trails a round is part of it, but the pauses before that work are not. */
async function trailingMs(side: Side): Promise<number> {
  if (!side.settle) return 0;
  const usedMs = (): number => Object.values(side.meters).reduce((sum, read) => sum + read(), 0);
  const beforeMs = usedMs();
  await side.settle();
  // Without /proc there is no figure.
  return (usedMs() - beforeMs) / availableParallelism() || 0;
}

async function compare(...sides: [Side, Side]): Promise<void> {
  const nextText = createTextSource();
  const converse = async (side: Side): Promise<void> => {
    for (let session = 0; session < SESSIONS_IN_A_ROW; session++) {
      const sessionId = await side.newSession();
      for (let turn = 0; turn < TURNS; turn++) await side.takeTurn(sessionId, nextText());
    }
  };
  const results = sides.map((side) => ({
    side,
    roundsMs: [] as number[],
    usedMs: new Map<string, number>(),
  }));
  for (let round = -WARM_UP_ROUNDS; round < ROUNDS; round++) {
    for (const { side, roundsMs, usedMs } of results) {
      const meters = Object.entries(side.meters).map(([name, read]) => ({ name, read, beforeMs: read() }));
      const ms = await timeOf(() => Promise.all(Array.from({ length: SESSIONS }, () => converse(side))));
      const roundMs = ms + (await trailingMs(side));
      if (round < 0) continue;
      roundsMs.push(roundMs);
      for (const { name, read, beforeMs } of meters)
        usedMs.set(name, (usedMs.get(name) ?? 0) + read() - beforeMs);
    }
  }

  const processes = Object.keys(sides[0].meters);
  const rates = results.map(({ roundsMs }) => (TURNS_A_ROUND * 1000) / summarize(roundsMs).medianMs);
  const perTurn = (ms: number | undefined): string => (ms ? showMs(ms / (TURNS_A_ROUND * ROUNDS)) : '');
  printTable(`${SESSIONS} sessions at once, of ${TURNS} turns each, and the processor time of a turn`, [
    ['', 'Turns a second', 'Ratio', ...processes],
    ...results.map(({ side, usedMs }, index) => [
      side.name,
      (rates[index] ?? NaN).toFixed(0),
      showRatio((rates[index] ?? NaN) / (rates[1] ?? NaN)),
      ...processes.map((name) => perTurn(usedMs.get(name))),
    ]),
  ]);
}
