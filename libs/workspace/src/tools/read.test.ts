import { execFileSync } from 'node:child_process';
import { truncateSync } from 'node:fs';
import { LIMITS, ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Workspace } from '../workspace.test-support';

let space;
beforeEach(() => void (space = new Workspace()));
afterEach(() => space.remove());

const read = async (args) => (await space.call('read', args)).text;
const PNG = Buffer.from('89504e470d0a1a0a0000000d49484452', 'hex');

test('CRLF, a BOM and no last line end read like a clean file', async () => {
  space.put({ clean: 'a\n\nb\n', saved: '\uFEFFa\r\n\r\nb', empty: '' });
  expect(await read({ path: 'clean' })).toBe('1\ta\n2\t\n3\tb');
  expect(await read({ path: 'saved' })).toBe('1\ta\n2\t\n3\tb');
  expect(await read({ path: 'empty' })).toBe('[The file is empty.]');
});

test("bytes that aren't UTF-8 are pointed out", async () => {
  space.put({ latin: Buffer.from('M\xfcller', 'latin1'), text: 'é\uFFFD' });
  expect(await read({ path: 'latin' })).toMatch(/^\[This isn't UTF-8 text.*\]\n1\tM\uFFFDller$/);
  expect(await read({ path: 'text' })).toBe('1\té\uFFFD');
  expect(await read({ path: 'text', column: 2 })).toBe('1\t\uFFFD\uFFFD');
});

test('a name that looks the same is taken if it is the only one', async () => {
  const real = 'Ann’s/9.41\u202FAM.txt';
  space.put({ [real]: 'old', 'a\u00A0b': '', 'a\u202Fb': '', 'x y': 'plain', 'x\u00A0y': '' });
  const path = "Ann's/9.41 AM.txt";
  expect(await read({ path })).toBe(`[The file's real name is ${real}]\n1\told`);
  await space.call('edit', { path, oldText: 'old', newText: 'new' });
  await space.call('write', { path, content: 'newer' });
  expect(space.text(real)).toBe('newer');
  expect(await read({ path: 'a b' })).toContain('Did you mean a\u00A0b or a\u202Fb?');
  expect(await read({ path: 'x y' })).toBe('1\tplain');

  const deny = [{ toolName: 'read', path: space.path(real), commandPrefix: '' }];
  space.scope = { ...space.scope, policy: { ...space.scope.policy, deny } };
  expect((await space.call('read', { path })).status).toBe(ToolStatus.DENIED);
});

test('offset and limit choose a page', async () => {
  space.put({ a: 'a\nb\nc\n' });
  expect(await read({ path: 'a', offset: 2, limit: 1 })).toBe(
    '2\tb\n[There is more. Continue with offset=3.]',
  );
  expect(await read({ path: 'a', offset: 3, limit: 1 })).toBe('3\tc');
  expect(await read({ path: 'a', offset: 4 })).toBe('That is past the end: the last line is 3.');
});

test('following the notes gives every line whole, however long', async () => {
  const lines = Array.from({ length: 6000 }, (_, index) =>
    index === 2500 ? '木a'.repeat(50_000) : `é ${index}`.repeat(index % 9),
  );
  space.put({ a: `${lines.join('\n')}\n` });
  const seen = [];
  for (let page = {}; page;) {
    const text = await read({ path: 'a', ...page });
    expect(Buffer.byteLength(text)).toBeLessThanOrEqual(LIMITS.toolOutputBytes);
    for (const [, number, line] of text.matchAll(/^(\d+)\t(.*)$/gm))
      seen[number - 1] = (seen[number - 1] ?? '') + line;
    const next = /offset=(\d+)(?: and column=(\d+))?\.\]$/.exec(text);
    page = next && { offset: Number(next[1]), column: Number(next[2] ?? 1) };
  }
  expect(seen).toEqual(lines);
});

test('the start of a file larger than memory is read', async () => {
  space.put({ huge: 'line\n'.repeat(5000) });
  truncateSync(space.path('huge'), 2 ** 40);
  expect(await read({ path: 'huge', limit: 1 })).toBe('1\tline\n[There is more. Continue with offset=2.]');
});

test('an image is known by its bytes, as a file and as a blob', async () => {
  space.put({ 'shot.dat': PNG });
  const { images } = await space.call('read', { path: 'shot.dat' });
  expect(images).toMatchObject([{ name: 'shot.dat', mediaType: 'image/png', blob: { sizeBytes: 16 } }]);
  expect(space.blobs.get(images[0].blob.sha256)).toEqual(PNG);
  expect((await space.call('read', { path: `blob:${images[0].blob.sha256}` })).images[0].blob).toEqual(
    images[0].blob,
  );
});

test.each([
  ['data.bin', 'is a binary file'],
  ['pipe', 'not a regular file'],
  ['.', 'is a directory'],
  ['readme.txt', "doesn't exist. Did you mean README.md?"],
  ['huge.png', 'over the limit'],
  ['blob:12', '64 hex digits'],
])('%s is refused with the reason', async (path, message) => {
  space.put({ 'data.bin': 'a\0b', 'README.md': '', 'huge.png': PNG });
  truncateSync(space.path('huge.png'), LIMITS.attachmentBytes + 1);
  execFileSync('mkfifo', [space.path('pipe')]);
  expect(await space.call('read', { path })).toMatchObject({
    status: ToolStatus.ERROR,
    text: expect.stringContaining(message),
  });
});
