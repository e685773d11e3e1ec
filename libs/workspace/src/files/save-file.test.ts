import { mkdirSync, mkdtempSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { readWholeFile } from './regular-file';
import { saveFile } from './save-file';

test('a folder that has become a symlink since its path was judged is neither read nor written through', async () => {
  const top = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-swap-')));
  mkdirSync(join(top, 'outside'));
  writeFileSync(join(top, 'outside/a'), 'private');
  symlinkSync('outside', join(top, 'judged'));

  await expect(readWholeFile(join(top, 'judged/a'))).rejects.toThrow('now leads to');
  for (const name of ['a', 'new', 'folder/new'])
    await expect(saveFile(join(top, 'judged', name), Buffer.from('x'))).rejects.toThrow('now leads to');
  expect(readdirSync(join(top, 'outside'))).toEqual(['a']);
});
