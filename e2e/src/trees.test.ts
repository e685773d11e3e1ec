import { LiveSession } from '@coppice/client';
import { ProblemCode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const texts = (request) => request.messages.map(({ text }) => text);

const world = useWorld(ANY_MODE);
const echo = () => world.model.respondBy(({ prompt }) => `re: ${prompt}`);
const lastRequest = () => world.model.requests.at(-1);

test('the request follows the branch: its messages, its model and its effort', async () => {
  echo();
  const session = await world.converse();
  const sessionId = session.id;
  await session.turn('one');
  await session.turn('two', { settings: { effort: 'high' } });
  expect(lastRequest().effort).toBe('high');

  await session.call(({ tree }) => tree.navigate({ sessionId, entryId: 2 }));
  await session.turn('other');
  expect([texts(lastRequest()), lastRequest().effort]).toEqual([['one', 're: one', 'other'], undefined]);

  await session.call(({ tree }) => tree.navigate({ sessionId, entryId: 5 }));
  await session.call(({ tree }) => tree.excludeEntry({ sessionId, entryId: 1 }));
  await session.turn('three');
  expect(texts(lastRequest()).slice(1)).toEqual(['re: one', 'two', 're: two', 'three']);
  expect([texts(lastRequest()).includes('one'), lastRequest().effort]).toEqual([false, 'high']);

  await session.caughtUp();
  const stored = (await session.call(({ sessions }) => sessions.getSession({ sessionId }))).session;
  expect(session.session).toMatchObject({
    leafId: stored.leafId,
    selection: stored.selection,
    counts: stored.counts,
  });
});

test("a live view follows another client's reply, queue, note and change of branch, a page at a time", async () => {
  echo();
  const other = await world.converse();
  const sessionId = other.id;
  for (const prompt of ['one', 'two']) await other.turn(prompt);
  const live = await LiveSession.open(world.link, sessionId, 3);
  const until = (isReached) =>
    new Promise((resolve) =>
      isReached(live.view) ? resolve(live.view) : live.subscribe((view) => isReached(view) && resolve(view)),
    );
  const ids = ({ thread }) => thread.map(({ id }) => id);
  expect([ids(live.view), live.hasEarlier]).toEqual([[2, 3, 4], true]);
  await live.loadEarlier();

  const reply = world.model.holdAfter('Half');
  await other.send('three');
  const last = await other.send('four');
  await until(({ draft, queue }) => draft?.text === 'Half' && queue[0]?.message.text === 'four');
  reply.release();
  await last.result();
  const idle = await until(({ endedRun, session }) => endedRun && session.leafId === 8);
  expect([ids(idle), idle.queue, idle.draft]).toEqual([[1, 2, 3, 4, 5, 6, 7, 8], [], undefined]);

  await other.call(({ tree }) => tree.navigate({ sessionId, entryId: 4 }));
  const request = { sessionId, note: { source: 'shell', text: '$ ls\na.txt' } };
  for (const attempt of [request, request]) await other.call(({ sessions }) => sessions.addNote(attempt));
  await other.turn('five');
  expect(ids(await until(({ session }) => session.leafId === 12))).toEqual([2, 3, 4, 10, 11, 12]);
  expect(texts(lastRequest()).at(-1)).toMatch(/shell[^]*a\.txt\n\nfive$/);
  live.close();
  await live.ended;
});

test('a fork leaves its source working, unless it is asked to interrupt it', async () => {
  const reply = world.model.holdAfter('Thinking');
  const source = await world.converse();
  const sent = await source.send('one');
  await reply.reached;

  await source.call(({ tree }) => tree.forkSession({ sessionId: source.id }));
  const { run } = await source.call(({ runs }) => runs.getRun({ sessionId: source.id, runId: sent.runId }));
  expect([run.stopRequested, run.endedAt]).toEqual([false, undefined]);

  const fork = await source.call(({ tree }) =>
    tree.forkSession({ sessionId: source.id, interruptSource: true }),
  );
  expect(fork).toMatchObject({
    sourceRunId: sent.runId,
    interruptProblem: undefined,
    session: { leafId: 1 },
  });
  expect(await sent.result()).toMatchObject({ outcome: 'interrupted' });
});

test('a fork is whole after its source is deleted and gc has run', async () => {
  echo();
  const { cluster } = world;
  const { sessionId } = (await cluster.cli(['chat', '--json', 'one'])).json;
  const forkId = (await cluster.cli(['session', 'fork', sessionId])).stdout.trim();
  await world.link.call(({ admin }) => admin.runGc({ apply: true }));
  expect((await cluster.cli(['session', 'delete', sessionId])).exitCode).toBe(0);
  await world.link.call(({ admin }) => admin.runGc({ apply: true }));

  await cluster.cli(['chat', '--session', forkId, 'two']);
  expect(texts(lastRequest())).toEqual(['one', 're: one', 'two']);
});

test('a move to a directory that the runners lack changes nothing', async () => {
  const session = await world.converse();
  await expect(
    session.call(({ sessions }) => sessions.moveSession({ sessionId: session.id, cwd: '/no/such/place' })),
  ).rejects.toMatchObject({ code: ProblemCode.DIRECTORY_MISSING });
  expect(
    (await session.call(({ sessions }) => sessions.getSession({ sessionId: session.id }))).session,
  ).toEqual(session.session);
});
