import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { LIMITS } from '@coppice/protocol';
import { afterAll, expect, test } from 'vitest';
import { findHome, profileDir } from './home';
import { appendMemory, readMemory } from './memory';

const home = findHome({ COPPICE_HOME: mkdtempSync(join(tmpdir(), 'coppice-memory-')) });
afterAll(() => rmSync(home.configDir, { recursive: true }));

function put(profile, name, text) {
  const path = join(profileDir(home, profile), 'memory', name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text);
  return path;
}

test('notes that are made at once are each kept once', async () => {
  const notes = Array.from({ length: 24 }, (_, index) => `note ${index % 12}`);
  await Promise.all(notes.map((note) => appendMemory(home, 'busy', 'MEMORY.md', note)));
  const { text } = await readMemory(home, 'busy', 'MEMORY.md');
  expect(text.split('\n').sort()).toEqual([...new Set(notes)].map((note) => `- ${note}`).sort());
});

test("a note is one line, in the file's own style and under its own name", async () => {
  const path = put('style', 'user.md', '\uFEFFOne\r\nTwo');
  await appendMemory(home, 'style', 'USER.md', 'Three\n# and four');
  expect(readFileSync(path, 'utf8')).toBe('\uFEFFOne\r\nTwo\r\n- Three # and four\r\n');
});

test("a file that isn't UTF-8 is neither read nor added to", async () => {
  const bytes = Buffer.from('- Müller\n', 'latin1');
  const path = put('latin', 'USER.md', bytes);
  await expect(readMemory(home, 'latin', 'USER.md')).rejects.toThrow('must be saved as UTF-8');
  await expect(appendMemory(home, 'latin', 'USER.md', 'é')).rejects.toThrow('must be saved as UTF-8');
  expect(readFileSync(path)).toEqual(bytes);
});

test('a full file takes no more, and a longer one is cut between characters', async () => {
  const path = put('full', 'MEMORY.md', 'x'.repeat(LIMITS.memoryBytes - 4));
  await appendMemory(home, 'full', 'MEMORY.md', 'a');
  await expect(appendMemory(home, 'full', 'MEMORY.md', 'b')).rejects.toThrow('limit of 16 KB');
  expect(await readMemory(home, 'full', 'MEMORY.md')).toMatchObject({
    text: expect.stringMatching(/- a$/),
    isCut: false,
  });

  writeFileSync(path, '語'.repeat(LIMITS.memoryBytes));
  expect(await readMemory(home, 'full', 'MEMORY.md')).toEqual({
    path,
    text: '語'.repeat(Math.floor(LIMITS.memoryBytes / 3)),
    isCut: true,
  });
});
