import { EventEmitter, once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { silentLogger } from '@coppice/runtime';
import { afterEach, describe, expect, it } from 'vitest';
import { newSession, useStore } from '../../test/test-store';
import { Follower } from './follower';

const NEVER_MS = 3_600_000;

describe('a follower', () => {
  const store = useStore();
  const running: Follower[] = [];
  afterEach(() => Promise.all(running.splice(0).map((follower) => follower.stop())));

  /** Follows two entries a step, and records each step. */
  function follow(
    name,
    { sweepIntervalMs = NEVER_MS, during = async (_sessionId): Promise<unknown> => 0 } = {},
  ) {
    const steps: [string, number, number][] = [];
    const stepped = new EventEmitter();
    const step = async ({ stored, afterId }) => {
      await during(stored.session.id);
      const reachedId = Math.min(afterId + 2, stored.lastEntryId);
      steps.push([stored.session.id, afterId, reachedId]);
      stepped.emit('step');
      return { reachedId, statements: [] };
    };
    const follower = new Follower(
      store.sql,
      silentLogger,
      { name, step },
      { debounceMs: 1, sweepIntervalMs },
    );
    running.push(follower);
    const taken = async (count) => {
      while (steps.length < count) await once(stepped, 'step');
      return steps;
    };
    return { follower, steps, taken };
  }

  const owe = (name, ids) =>
    store.sql`update sessions set followers_behind = array[${name}] where id = any(${ids}::uuid[])`;

  async function sessionOf(turns) {
    const session = await newSession(store);
    for (let turn = 0; turn < turns; turn++) await session.turn(`turn ${turn}`);
    return session;
  }

  it('rests between sessions while a run is under way', async () => {
    const [first, second] = [await sessionOf(1), await sessionOf(1)];
    await second.send('more');
    const execution = await second.claim();
    await owe('resting', [first.sessionId, second.sessionId]);
    const startsMs = [];
    const during = () => sleep(25, startsMs.push(performance.now()));
    await follow('resting', { during }).taken(2);
    await execution.answer('done');
    expect(startsMs[1] - startsMs[0]).toBeGreaterThan(200);
  });

  it('finds what is owed when it starts, takes turns, and goes on from its watermark', async () => {
    const [long, short] = [await sessionOf(2), await sessionOf(1)];
    await owe('resuming', [long.sessionId, short.sessionId]);
    const first = follow('resuming');
    expect(await first.taken(3)).toEqual([
      [long.sessionId, 0, 2],
      [short.sessionId, 0, 2],
      [long.sessionId, 2, 4],
    ]);
    await first.follower.stop();

    await long.turn('one more');
    await owe('resuming', [long.sessionId]);
    expect(await follow('resuming').taken(1)).toEqual([[long.sessionId, 4, 6]]);
  });

  it('follows a commit that it is told of without a sweep, and only its own entries for a fork', async () => {
    const source = await sessionOf(1);
    await owe('told', [source.sessionId]);
    const { follower, taken } = follow('told');
    await taken(1);
    const forkId = crypto.randomUUID();
    await store.tree.forkSession({ sessionId: source.sessionId, forkId });
    await owe('told', [forkId]);
    follower.notify(forkId);
    expect((await taken(2))[1]).toEqual([forkId, 2, 2]);
  });

  it('gets past more than a page of sessions that always fail', async () => {
    const ids: string[] = [];
    for (let count = 0; count < 22; count++) ids.push((await sessionOf(0)).sessionId);
    const { sessionId: sound } = await sessionOf(1);
    await owe('failing', [...ids, sound]);
    const during = (id) => (id === sound ? Promise.resolve() : Promise.reject(new Error('unreadable')));
    const { follower, taken } = follow('failing', { during });
    expect(await taken(1)).toEqual([[sound, 0, 2]]);
    expect(await follower.catchUp(store.sql`id = ${sound}`)).toBe(true);
    expect(await follower.catchUp(store.sql`true`)).toBe(false);
  });

  it('still owes a change that was committed during a step', async () => {
    const { sessionId } = await sessionOf(1);
    await owe('racing', [sessionId]);
    let raced = false;
    const during = async () => {
      if (raced) return;
      raced = true;
      await store.sessions.renameSession({ sessionId, title: 'Meanwhile' });
      await owe('racing', [sessionId]);
    };
    expect(await follow('racing', { sweepIntervalMs: 5, during }).taken(2)).toEqual([
      [sessionId, 0, 2],
      [sessionId, 2, 2],
    ]);
  });
});
