import { existsSync, utimesSync } from 'node:fs';
import { expect, onTestFinished, test } from 'vitest';
import { Workspace } from '../workspace.test-support';
import { SandboxFolders } from './folders';

test('a temporary folder is kept for 7 idle days, and caches for 30', async () => {
  const space = new Workspace();
  onTestFinished(() => space.remove());
  const folders = new SandboxFolders({ HOME: space.home });
  const made = [];
  for (const days of [6.9, 7.1, 29.9, 30.1]) {
    const { tmp, caches } = await folders.of(`session ${days}`, `project ${days}`);
    const usedAt = new Date(Date.now() - days * 86_400_000);
    for (const folder of [tmp, caches]) utimesSync(folder, usedAt, usedAt);
    made.push({ tmp, caches });
  }
  await folders.removeUnused();
  expect(made.map(({ tmp }) => existsSync(tmp))).toEqual([true, false, false, false]);
  expect(made.map(({ caches }) => existsSync(caches))).toEqual([true, true, true, false]);
});
