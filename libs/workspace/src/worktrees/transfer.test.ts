import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { NO_MASKS } from '@coppice/tools';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { storeChange } from '../files/store-change';
import { Workspace } from '../workspace.test-support';
import { reversed, transferFiles, TransferRefused, VersionFolder } from './transfer';

const BEFORE = { edited: 'old', 'folder/inside': 'old', file: 'old', last: 'old' };
const AFTER = { edited: 'new', folder: 'new', 'file/inside': 'new', 'new/deep/made': 'new', last: 'new' };
let space, versions, changes;

const tree = () =>
  Object.fromEntries(
    readdirSync(space.cwd, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map((entry) => join(entry.parentPath, entry.name).slice(space.cwd.length + 1))
      .map((path) => [path, space.text(path)]),
  );
const transfer = (some = changes) => transferFiles(space.cwd, some, versions, 'id');

beforeEach(async () => {
  space = new Workspace();
  space.put(BEFORE);
  versions = new VersionFolder(join(space.home, 'versions'));
  const version = (text) => text && { content: Buffer.from(text), mode: 0o644, isLink: false };
  const paths = [...new Set([...Object.keys(AFTER), ...Object.keys(BEFORE)])];
  const change = (path) => ({
    path,
    before: version(BEFORE[path]),
    after: version(AFTER[path]),
    newFolders: 0,
  });
  changes = await Promise.all(paths.map((path) => storeChange(versions.save, NO_MASKS, change(path))));
});
afterEach(() => space.remove());

test('one that was cut off after any file is finished by a repeat, and can be reversed', async () => {
  const inOrder = [...changes.filter(({ after }) => !after), ...changes.filter(({ after }) => after)];
  for (let done = 0; done <= inOrder.length; done++) {
    await transfer(inOrder.slice(0, done));
    writeFileSync(space.path('.coppice-id.tmp'), 'half a file');
    await transfer();
    expect(tree()).toEqual(AFTER);
    await transfer(changes.map(reversed));
    expect([tree(), readdirSync(space.cwd).includes('new')]).toEqual([BEFORE, false]);
  }
});

test.each([
  ['has changed', () => space.put({ last: 'by hand' }), { last: 'by hand' }],
  [
    'has a folder in its place',
    () => (
      mkdirSync(space.path('new/deep/made'), { recursive: true }),
      space.put({ 'new/deep/made/own': 'own' })
    ),
    { 'new/deep/made/own': 'own' },
  ],
])('if one file %s, the others go back', async (_, meddle, kept) => {
  meddle();
  await expect(transfer()).rejects.toThrow(TransferRefused);
  expect(tree()).toEqual({ ...BEFORE, ...kept });
});
