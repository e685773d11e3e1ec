import { untilIndexed } from './followers';
import { createLongSession } from './long-session';
import { timeSideBySide, type Timing } from './measure';
import { createSessions, databaseBytes, forkSession, type Product, takeTurn, withProduct } from './product';
import { printTable, showBytes, showMs, showRatio } from './report';
import { createTextSource } from './varied-text';

const ROUNDS = { rounds: 40, warmUpRounds: 10 };
const FORKS_WEIGHED = 200;
const FORK_DEPTH = 100;

interface Subject {
  readonly product: Product;
  readonly sessionId: string;
}

/** The smallest of each has a stack to itself, so that it gains from small tables and indexes. */
export function benchTree(): Promise<void> {
  return withProduct('stack', (small) =>
    withProduct('stack', async (large) => {
      const subjects = {
        '1,000': { product: small, sessionId: await createLongSession(small, 1000) },
        '100,000': { product: large, sessionId: await createLongSession(large, 100_000) },
        '1,000,000': { product: large, sessionId: await createLongSession(large, 1_000_000) },
      };
      await Promise.all([small, large].map(untilIndexed));
      await compareSizes(subjects);
      await weighForks(subjects['1,000,000']);
    }),
  );
}

export function benchList(): Promise<void> {
  return withProduct('stack', (small) =>
    withProduct('stack', async (large) => {
      await createSessions(small, 1000);
      await createSessions(large, 100_000);
      const list = (product: Product) => (): Promise<unknown> =>
        product.client.sessions.listSessions({ limit: 50 });
      const { few, many } = await timeSideBySide(
        { few: list(small), many: list(large) },
        { rounds: 300, warmUpRounds: 300 },
      );
      printTable('The newest 50 sessions, on the stack', [
        ['Of 1,000', 'Of 100,000', 'Ratio'],
        [showMs(few.medianMs), showMs(many.medianMs), showRatio(many.medianMs / few.medianMs)],
      ]);
    }),
  );
}

async function compareSizes(subjects: Record<string, Subject>): Promise<void> {
  const nextText = createTextSource();
  const operations: Record<string, (subject: Subject) => Promise<unknown>> = {
    'Read the context': ({ product, sessionId }) => product.client.sessions.getContext({ sessionId }),
    'Fork the tree': (subject) => fork(subject),
    'Fork the path': (subject) => fork(subject, 'path'),
    'Append a turn': ({ product, sessionId }) => takeTurn(product, sessionId, nextText()),
  };
  const rows = [['Entries', ...Object.keys(subjects), 'Largest to smallest']];
  for (const [name, operation] of Object.entries(operations)) {
    const jobs = Object.entries(subjects).map(([size, subject]) => [size, () => operation(subject)] as const);
    const timings: Timing[] = Object.values(await timeSideBySide(Object.fromEntries(jobs), ROUNDS));
    const medians = timings.map(({ medianMs }) => medianMs);
    rows.push([name, ...medians.map(showMs), showRatio((medians.at(-1) ?? NaN) / (medians[0] ?? NaN))]);
  }
  printTable('Sessions with 100 live entries, on the stack', rows);
}

async function weighForks(original: Subject): Promise<void> {
  const { product } = original;
  let deepest = original;
  for (let depth = 0; depth < FORK_DEPTH; depth++) {
    deepest = await fork(deepest);
    await takeTurn(product, deepest.sessionId, 'Go on.');
  }
  const rows = [['Source', 'Time', 'Database growth']];
  for (const [name, subject] of Object.entries({
    'The session itself': original,
    'Its fork, 100 deep': deepest,
  })) {
    const before = await databaseBytes(product);
    const { job } = await timeSideBySide(
      { job: () => fork(subject) },
      { rounds: FORKS_WEIGHED, warmUpRounds: 0 },
    );
    const bytes = ((await databaseBytes(product)) - before) / FORKS_WEIGHED;
    rows.push([name, showMs(job.medianMs), showBytes(bytes)]);
  }
  printTable('One fork of 1,000,000 entries', rows);
}

async function fork({ product, sessionId }: Subject, what: 'tree' | 'path' = 'tree'): Promise<Subject> {
  return { product, sessionId: await forkSession(product, sessionId, what) };
}
