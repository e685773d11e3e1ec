import { randomUUID } from 'node:crypto';
import { expect, test } from 'vitest';
import { NEW_SESSION, sessionOn, useStore } from '../../test/test-store';
import { NEIGHBOURS_A_PAGE } from './claim';

const store = useStore();

async function begin(sessionId, placement?) {
  await store.sessions.createSession({
    sessionId,
    session: { ...NEW_SESSION, cwd: '/project', placement },
  });
  const session = sessionOn(store, sessionId);
  await session.send('go');
  return session;
}

test('a first turn is told of a session in its directory, however many are busy in worktrees', async () => {
  for (let number = 0; number <= NEIGHBOURS_A_PAGE; number++) {
    const cwd = `/worktrees/${number}`;
    await begin(`0${randomUUID().slice(1)}`, { cwd, project: '/project', worktree: { path: cwd } });
  }
  const first = await begin(`f${randomUUID().slice(1)}`);
  expect((await first.claim()).neighbour).toBeUndefined();

  const second = await begin(randomUUID());
  expect((await second.claim()).neighbour?.id).toBe(first.sessionId);
});
