import { connect } from '@coppice/client';
import { createSessions, type Product, takeTurn, useModelAt, withProduct } from './product';
import { percentile } from './measure';
import { printTable, showMs, showRatio } from './report';
import { startTickingModel, type TickingModel } from './ticking-model';

const CROWD = 1500;
const TICKS = 150;
const WARM_UP_TICKS = 25;

export async function benchStreaming(): Promise<void> {
  const model = await startTickingModel();
  try {
    await withProduct('stack', async (product) => {
      useModelAt(product, model.baseUrl);
      await stream(product, model, CROWD, WARM_UP_TICKS);
      const alone = await stream(product, model, 1, TICKS);
      const crowd = await stream(product, model, CROWD, TICKS);
      const row = (sessions: number, delaysMs: number[]): string[] => [
        String(sessions),
        String(sessions * TICKS),
        String(sessions * TICKS - delaysMs.length),
        showMs(percentile(delaysMs, 0.5)),
        showMs(percentile(delaysMs, 0.99)),
        showRatio(percentile(delaysMs, 0.99) / percentile(alone, 0.99)),
      ];
      printTable('From the model to a watcher, at 5 deltas a second in each session, on the stack', [
        ['Sessions', 'Deltas', 'Lost', 'Median', 'p99', 'p99 to that of one'],
        row(1, alone),
        row(CROWD, crowd),
      ]);
    });
  } finally {
    model.stop();
  }
}

/** Gives the delay of each delta that arrived in its order, so that a repeat can't make up for a loss. */
async function stream(
  product: Product,
  model: TickingModel,
  sessions: number,
  ticks: number,
): Promise<number[]> {
  const delaysMs: number[] = [];
  // The gateway closes a connection on which over 1,000 calls are cancelled at once, so the watches have their own.
  const watchers = connect(product.cluster.endpoint);
  const done = new AbortController();
  const watch = async (sessionId: string): Promise<void> => {
    let lastSentAt = 0;
    for await (const { item } of watchers.watch.watchSession({ sessionId }, { signal: done.signal })) {
      if (item?.$case !== 'delta') continue;
      for (const sentAt of item.delta.text.split('\n').slice(0, -1).map(Number)) {
        if (sentAt > lastSentAt) delaysMs.push(performance.now() - sentAt);
        lastSentAt = Math.max(lastSentAt, sentAt);
      }
    }
  };
  const ids = await createSessions(product, sessions);
  const watches = Promise.allSettled(ids.map(watch));
  await Promise.all([model.play(sessions, ticks), ...ids.map((id) => takeTurn(product, id, 'Count.'))]);
  done.abort();
  await watches;
  watchers.close();
  return delaysMs;
}
