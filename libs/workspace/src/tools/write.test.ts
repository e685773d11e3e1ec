import { spawnSync } from 'node:child_process';
import { linkSync, readFileSync, symlinkSync } from 'node:fs';
import { bundleScript } from '@coppice/testing/bundle-script';
import { ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Workspace } from '../workspace.test-support';

let space;
beforeEach(() => void (space = new Workspace()));
afterEach(() => space.remove());

const read = (more) => space.call('read', { path: 'a', ...more });
const write = async (content = 'new') => (await space.call('write', { path: 'a', content })).text;
const edit = (oldText, newText) => space.call('edit', { path: 'a', oldText, newText });

test('a file that was never read, or has changed since, is refused until it is read', async () => {
  space.put({ a: 'one\n' });
  expect(await write()).toContain("a exists, and you haven't read it");
  await read();
  space.put({ a: 'won\n' });
  expect(await write()).toContain('a has changed since you last saw it');
  expect(space.text('a')).toBe('won\n');
  await read();
  expect(await write()).toBe('Replaced a (3 bytes).');
});

test('a change between the check and the run is kept', async () => {
  await write('one');
  const prepared = await space.prepare('write', { path: 'a', content: 'two' });
  space.put({ a: 'mine' });
  expect([(await space.run(prepared)).status, space.text('a')]).toEqual([ToolStatus.ERROR, 'mine']);
});

test("its own writes and edits need no read, but a command's change does, and so does a person's undo", async () => {
  await write('one');
  await edit('one', 'two');
  expect(await write('three')).toMatch(/^Replaced/);
  space.put({ a: 'two' });
  expect(await write()).toContain('has changed');
  await read();
  await space.call('bash', { command: 'echo more >> a' });
  expect(await write()).toContain('has changed');
});

test("an edit keeps a person's line, and doesn't make it seen", async () => {
  await write('one\n');
  space.put({ a: 'one\nmine\n' });
  await edit('one', 'two');
  expect(await write()).toContain("You haven't seen all of a");
  expect(space.text('a')).toBe('two\nmine\n');
});

test('pages add up in any order, if they are of one version and leave no gap', async () => {
  space.put({ a: 'a\nb\nC\n' });
  await read({ offset: 2, limit: 1 });
  space.put({ a: 'a\nb\nc\n' });
  await read({ offset: 3 });
  await read({ limit: 1 });
  expect(await write()).toContain('Read it from offset=2');
  await read({ offset: 2, limit: 1 });
  expect(await write()).toMatch(/^Replaced/);
});

test('a line longer than a page is seen once all of it was read', async () => {
  space.put({ a: 'é'.repeat(40_000) });
  const [, column] = /column=(\d+)/.exec((await read()).text);
  expect(await write()).toContain("You haven't seen all of a");
  await read({ column: Number(column) });
  expect(await write()).toMatch(/^Replaced/);
});

test('a read counts for the file that a symlink leads to, until it leads elsewhere', async () => {
  space.put({ real: 'one', other: 'two' });
  symlinkSync('real', space.path('a'));
  await space.call('read', { path: 'real' });
  expect(await write()).toMatch(/^Replaced real/);
  await space.call('bash', { command: 'ln -sf other a' });
  expect(await write()).toContain("other exists, and you haven't read it");
});

test.each(['', 'new'])('a file that holds %j has nothing to lose', async (content) => {
  space.put({ a: content });
  expect(await write()).toMatch(/^Replaced/);
});

test.each([
  ['Latin-1', Buffer.from('M\xfcller', 'latin1')],
  ['UTF-16', Buffer.from('text', 'utf16le')],
])('a file in %s is not replaced, even after a read', async (_, bytes) => {
  space.put({ a: bytes });
  await read();
  expect(await write()).toContain("a isn't UTF-8 text");
  expect(readFileSync(space.path('a'))).toEqual(bytes);
});

test('hard-linked files stay whole when there is no room for the new content', async () => {
  const old = { grows: 'old\n', rewritten: 'old\n'.repeat(5000) };
  space.put(old);
  for (const name of Object.keys(old)) linkSync(space.path(name), space.path(`${name}-twin`));
  const script = `
    import { saveFile } from '../files/save-file';
    for (const path of process.argv.slice(2))
      await saveFile(path, Buffer.alloc(20_000, 'x')).catch((error) => console.log(error.code));`;
  // A limit on a file's size makes a write fail half way, as a full disk does.
  const node = [process.execPath, await bundleScript(script, import.meta.url)];
  const { stdout } = spawnSync(
    'bash',
    ['-c', 'ulimit -f 8 && exec "$@"', '-', ...node, space.path('grows'), space.path('rewritten')],
    { encoding: 'utf8', env: { PATH: process.env.PATH } },
  );
  expect(stdout).toBe('EFBIG\nEFBIG\n');
  expect({ grows: space.text('grows-twin'), rewritten: space.text('rewritten-twin') }).toEqual(old);
});
