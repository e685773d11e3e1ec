import { ProblemCode } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { newSession, useStore } from '../../test/test-store';
import { PAGE_BYTES } from '../database/paging';

async function pages(read) {
  const all = [await read('')];
  while (all.at(-1).nextCursor) all.push(await read(all.at(-1).nextCursor));
  return all;
}

describe('pages', () => {
  const store = useStore();

  test('the context and the events come in pages of bounded size, whole and in order', async () => {
    const session = await newSession(store);
    const { sessionId } = session;
    for (const turn of [1, 2]) {
      await session.send(`prompt ${turn}`);
      await (await session.claim()).answer('x'.repeat(PAGE_BYTES));
    }
    await session.send('last');

    const context = await pages((cursor) => store.sessions.getContext({ sessionId, cursor }));
    expect(context.map(({ entries }) => entries.map(({ id }) => id))).toEqual([[1, 2], [3, 4], [5]]);
    const { view } = await session.claim();
    expect(view.entries.map(({ id }) => id)).toEqual([1, 2]);
    expect(view.contextCursor).toBe(context[0].nextCursor);

    const { batch } = await store.gateway.readEvents({ sessionId });
    expect(batch.events.at(-1).change.entry.id).toBe(2);
    expect(batch.committedCursor).toBe((await session.read()).cursor);
    await expect(store.gateway.readEvents({ sessionId, cursor: 999 })).rejects.toThrow('past the session');
  });

  test('sessions are listed by profile and directory, the latest activity first', async () => {
    const made = [];
    for (const cwd of ['/a', '/b', '/a', '/a'])
      made.push(await newSession(store, { profile: 'listed', cwd }));
    const byActivity = (await Promise.all(made.map((session) => session.read()))).sort(
      (a, b) => b.updatedAt - a.updatedAt || (a.id < b.id ? 1 : -1),
    );
    const list = async (cwd) =>
      (
        await pages((cursor) => store.sessions.listSessions({ profile: 'listed', limit: 2, cwd, cursor }))
      ).flatMap((page) => page.sessions);

    expect(await list('')).toEqual(byActivity);
    expect(await list('/a')).toEqual(byActivity.filter(({ cwd }) => cwd === '/a'));
    await expect(
      store.sessions.listSessions({ profile: 'listed', cursor: 'nonsense' }),
    ).rejects.toMatchObject({ code: ProblemCode.INVALID_ARGUMENT });
  });
});
