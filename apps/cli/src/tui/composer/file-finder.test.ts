import { linkSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { FileFinder } from './file-finder';

const project = mkdtempSync(join(tmpdir(), 'coppice-finder-'));
afterAll(() => rmSync(project, { recursive: true }));

test('a file is found behind more than 50,000 others, also after a search that was given up', async () => {
  const needle = join(project, 'deep/er/needle.ts');
  mkdirSync(join(project, 'deep/er'), { recursive: true });
  writeFileSync(needle, '');
  // Links are far quicker to make than files.
  for (let index = 0; index < 50_001; index++) linkSync(needle, join(project, `f${index}`));
  const finder = new FileFinder();
  const typing = new AbortController();
  const givenUp = finder.find(project, 'nee', typing.signal);
  typing.abort();
  expect(await givenUp).toEqual([]);
  expect(await finder.find(project, 'needle', new AbortController().signal)).toEqual(['deep/er/needle.ts']);
});
