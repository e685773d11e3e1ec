import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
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
    "(This is a link to a file of secrets, or to one outside the project that isn't Markdown, so it is left out.)",
    'Be brief.',
  ]);
});

test("a link to the project's own file of secrets is not followed", async () => {
  const folder = mkdtempSync(join(root, 'project-'));
  writeFileSync(join(folder, '.env'), 'TOKEN=hush');
  symlinkSync('.env', join(folder, 'AGENTS.md'));
  expect((await readProjectNotes(folder))[0].text).toContain('so it is left out');
});

function notesOf(content) {
  const folder = mkdtempSync(join(root, 'project-'));
  writeFileSync(join(folder, 'AGENTS.md'), content);
  return readProjectNotes(folder);
}

test.each([
  ['Latin-1', Buffer.from('Ask Müller.', 'latin1')],
  ['UTF-16', Buffer.from('\uFEFFAsk Ann.', 'utf16le')],
  ['UTF-16 with no BOM', Buffer.from('Ask Ann.', 'utf16le')],
])('a file in %s is left out, and both the model and the user are told', async (_, bytes) => {
  expect(await notesOf(bytes)).toMatchObject([
    {
      text: expect.stringMatching(/^\(This file is left out.*UTF-8 text\.\)$/),
      warning: expect.stringMatching(/AGENTS\.md has .* must be saved as UTF-8/),
    },
  ]);
});

test('a long file is cut between characters, with a warning', async () => {
  expect(await notesOf('語'.repeat(50_000))).toMatchObject([
    {
      text: `${'語'.repeat(21_845)}\n(The file goes on: read it for the rest.)`,
      warning: expect.stringContaining('only the first 64 KB'),
    },
  ]);
});
