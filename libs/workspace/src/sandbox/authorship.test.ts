import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { Authorship } from './authorship';

test("an old file is a person's only if its folder first changed after the look that missed it", async () => {
  const root = mkdtempSync(join(tmpdir(), 'coppice-authorship-'));
  const authorship = new Authorship(root, 0, async () => 1);
  onTestFinished(() => {
    authorship.close();
    rmSync(root, { recursive: true });
  });
  const path = join(root, 'a/.envrc');
  mkdirSync(join(root, 'a'));
  writeFileSync(path, 'x');
  authorship.noteChange(join(root, 'a'));
  const startMs = Date.now() + 60_000;
  expect(await authorship.of(path, { startMs, changeCount: 0 })).toBe('person');
  expect(await authorship.of(path, { startMs, changeCount: 1 })).toBe('unknown');
});
