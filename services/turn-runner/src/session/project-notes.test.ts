import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from '@jest/globals';
import { readProjectNotes } from './project-notes';

const root = mkdtempSync(join(tmpdir(), 'coppice-notes-'));
afterAll(() => rmSync(root, { recursive: true }));

test("a link within the repository is followed, and one to its user's key is not", async () => {
  const repo = join(root, 'repo');
  for (const folder of ['.git', 'web']) mkdirSync(join(repo, folder), { recursive: true });
  writeFileSync(join(root, 'key'), 'secret');
  writeFileSync(join(repo, '.rules'), 'Be brief.');
  symlinkSync('../key', join(repo, 'AGENTS.md'));
  symlinkSync('../.rules', join(repo, 'web/CLAUDE.md'));

  expect((await readProjectNotes(join(repo, 'web'))).map(({ text }) => text)).toEqual([
    "(This is a link to a file outside the project that isn't Markdown, so it is left out.)",
    'Be brief.',
  ]);
});
