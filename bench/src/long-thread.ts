import { summarize, timeOf } from './measure';
import { type LangGraph, withLangGraph } from './peers/langgraph';
import { callModel, createSession, databaseBytes, type Product, takeTurn, withProduct } from './product';
import { printTable, showBytes, showMs, showRatio } from './report';
import { createTextSource } from './varied-text';

/** LangGraph's turns grow so slow that it is taken no further than the timings need. */
const TURNS = Number(process.env['BENCH_TURNS'] ?? 510);
const CHANNEL = process.env['BENCH_CHANNEL'] === 'delta' ? 'delta' : 'usual';
const TIMED_TURNS = [100, 500].filter((turn) => turn < TURNS);
/** A turn's figure is the median of those this near it. */
const NEIGHBOURS = 10;

interface Side {
  readonly name: string;
  takeTurn(text: string): Promise<void>;
  databaseBytes(): Promise<number>;
}

export function benchLongThread(): Promise<void> {
  return withProduct('embedded', (embedded) =>
    withProduct('stack', (stack) =>
      withLangGraph(stack.model, CHANNEL, async (peer) => {
        const ours = [await ourSide(embedded), await ourSide(stack)];
        await compareLongThread(stack, ours, theirSide(peer));
      }),
    ),
  );
}

async function ourSide(product: Product): Promise<Side> {
  const sessionId = await createSession(product);
  return {
    name: `Coppice, ${product.cluster.mode}`,
    takeTurn: (text) => takeTurn(product, sessionId, text),
    databaseBytes: () => databaseBytes(product),
  };
}

function theirSide(peer: LangGraph): Side {
  return {
    name: `LangGraph, ${CHANNEL} channel`,
    takeTurn: (text) => peer.takeTurn('long', text),
    databaseBytes: () => peer.databaseBytes(),
  };
}

async function compareLongThread({ model }: Product, ours: Side[], theirs: Side): Promise<void> {
  const nextText = createTextSource();
  const sides = await Promise.all(
    [...ours, theirs].map(async (side) => ({
      side,
      empty: await side.databaseBytes(),
      samplesMs: [] as number[],
    })),
  );
  const context: string[] = [];
  for (let turn = 0; turn < TURNS; turn++) {
    const text = nextText();
    context.push(text);
    const callMs = await timeOf(() => callModel(model, context));
    // In both orders, so that no side always follows the same other, and its trailing work.
    for (const { side, samplesMs } of turn % 2 === 0 ? sides : sides.toReversed())
      samplesMs.push((await timeOf(() => side.takeTurn(text))) - callMs);
    context.push(nextText());
  }

  const around = (turn: number, samplesMs: number[] = []): number =>
    summarize(samplesMs.slice(turn - 1 - NEIGHBOURS, turn + NEIGHBOURS)).medianMs;
  const rows = [
    ['', ...TIMED_TURNS.flatMap((turn) => [`Turn ${turn}`, 'Faster by']), 'Empty', `After ${TURNS} turns`],
  ];
  for (const { side, empty, samplesMs } of sides) {
    const timings = TIMED_TURNS.flatMap((turn) => [
      showMs(around(turn, samplesMs)),
      showRatio(around(turn, sides[ours.length]?.samplesMs) / around(turn, samplesMs)),
    ]);
    rows.push([side.name, ...timings, showBytes(empty), showBytes(await side.databaseBytes())]);
  }
  printTable('One session: a turn less its model call, and the database', rows);
}
