import {
  mkdirSync,
  mkdtempSync,
  readdirSync,
  realpathSync,
  renameSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { expect, test } from 'vitest';
import { FolderIndex } from './folder-index';

const ALL = { key: 'all', matches: () => true };

async function withIndex(work) {
  const root = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-index-')));
  const index = new FolderIndex(root, () => true);
  async function check() {
    const found = (await index.find(ALL)).map(({ path }) => path);
    expect(found.sort()).toEqual(
      readdirSync(root, { recursive: true })
        .map((name) => join(root, name))
        .sort(),
    );
  }
  try {
    await check();
    await work(root, check);
  } finally {
    index.forgetAll();
    rmSync(root, { recursive: true });
  }
}

test('it lists what a walk would, whatever is made, moved and removed', async () => {
  const path = fc.array(fc.constantFrom('a', 'b'), { maxLength: 3 }).map((names) => names.join('/'));
  const change = fc.tuple(fc.constantFrom('folder', 'folder', 'file', 'move', 'remove'), path, path);
  const batches = fc.array(fc.array(change, { maxLength: 5 }), { minLength: 8, maxLength: 8 });
  const property = fc.asyncProperty(batches, (all) =>
    withIndex(async (root, check) => {
      for (const batch of all) {
        for (const [kind, one, other] of batch) {
          try {
            if (kind === 'folder') mkdirSync(join(root, one), { recursive: true });
            if (kind === 'file') writeFileSync(join(root, one), '');
            if (kind === 'move') renameSync(join(root, one), join(root, other));
            if (kind === 'remove') rmSync(join(root, one), { recursive: true });
          } catch {
            // Many of the changes are impossible.
          }
          mkdirSync(root, { recursive: true });
        }
        await check();
      }
    }),
  );
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test('it misses nothing after more changes than the system queues', () =>
  withIndex(async (root, check) => {
    for (const name of ['busy', 'quiet']) mkdirSync(join(root, name));
    writeFileSync(join(root, 'busy/0'), '');
    await check();
    for (let n = 0; n < 9000; n++) renameSync(join(root, `busy/${n}`), join(root, `busy/${n + 1}`));
    writeFileSync(join(root, 'quiet/.envrc'), '');
    await check();
  }));
