import { join } from 'node:path';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { acquireLock } from './lock';
import { startChild } from './test-support/child';

test('of many who race for a lock, one gets it, and it is free again once released', async () => {
  const path = join(makeTempDir(), 'lock');
  const winners = (await Promise.all(Array.from({ length: 20 }, () => acquireLock(path)))).filter(Boolean);
  expect(winners).toHaveLength(1);

  winners[0].release();
  const next = await acquireLock(path);
  expect(next).toBeDefined();
  winners[0].release();
  expect(await acquireLock(path)).toBeUndefined();
  next.release();
});

test('a lock dies with its process, though a child of that process lives on', async () => {
  const path = join(makeTempDir(), 'lock');
  const holder = await startChild(`
    import { spawn } from 'node:child_process';
    await acquireLock(${JSON.stringify(path)});
    console.log(spawn('sleep', ['60'], { stdio: 'ignore', detached: true }).pid);`);
  const grandchild = Number(await holder.nextLine());
  try {
    expect(await acquireLock(path)).toBeUndefined();
    await holder.kill();
    const lock = await acquireLock(path);
    expect(lock).toBeDefined();
    lock.release();
  } finally {
    // This throws if it was gone already.
    process.kill(grandchild);
  }
});
