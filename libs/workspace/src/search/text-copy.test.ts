import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import fc from 'fast-check';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { Workspace } from '../workspace.test-support';
import { matchLines } from './match-lines';
import { startSearch } from './ripgrep';
import { possibleMatches } from './text-copy';
import { translatePattern } from './translate-pattern';

const PIECES = ['a', 'b', 'é', ' ', '\n', '\r\n', '\r', '\uFEFF'].map((piece) => Buffer.from(piece));
const content = fc.array(fc.constantFrom(...PIECES, ...PIECES, Buffer.of(0xe9)), { maxLength: 5 });
const files = {
  ...fc.sample(content, { seed: 1, numRuns: 1000 }).map((pieces) => Buffer.concat(pieces)),
  large: `${'-\n'.repeat(100_000)}ab`,
  ...{ linked: 'old', 'dir/moved': 'old', 'other/moved': 'new', backdated: 'old' },
};
// The symlink `mounted` stands for a mount below the folder.
const paths = [...Object.keys(files), 'mounted/comm'];

describe.runIf(process.platform === 'linux')('the copy of a folder', () => {
  let space;
  const search = () => startSearch(new AbortController().signal);
  const collect = async (items) => {
    const all = [];
    for await (const item of items) all.push(item);
    return all;
  };
  const narrowAmong = async (some, args) =>
    (await collect(possibleMatches(space.cwd, [some], translatePattern(args), search()))).flat();
  const narrow = (args) => narrowAmong(paths, args);
  const linesIn = (some, args) => {
    const query = { patternFlags: translatePattern(args), contextLines: 0, maxPerFile: 100 };
    return collect(matchLines(space.cwd, [some], query, search()));
  };

  beforeAll(async () => {
    space = new Workspace();
    space.put(files);
    symlinkSync(`/proc/${process.pid}`, space.path('mounted'));
    // Only files that have settled are copied.
    vi.useFakeTimers({ toFake: ['Date'], now: Date.now() + 60_000 });
    await vi.waitFor(async () => expect(await narrow({ pattern: 'new' })).not.toContain('backdated'), 60_000);
  });
  afterAll(async () => {
    vi.useRealTimers();
    await space.remove();
  });

  test.each([
    'ab',
    '^a',
    'b$',
    '^$',
    '^.$',
    'a.b',
    'a\\s+b',
    '\\bb\\b',
    'a[^b]',
    '^\\S',
    'É',
    '\\uFEFF',
    '\\uFFFD',
  ])('leaves out files, but no match of %s', async (pattern) => {
    const args = { pattern, ignoreCase: true };
    const [possible, expected] = [await narrow(args), await linesIn(paths, args)];
    expect(await linesIn(possible, args)).toEqual(expected);
    expect([expected.length > 0, possible.length < paths.length]).toEqual([true, true]);
  });

  test("never leaves out a file whose file system doesn't keep its times", async () => {
    expect(await narrow({ pattern: 'new' })).toContain('mounted/comm');
  });

  test.each([
    ['linked', 'ln linked ../link; printf new > ../link'],
    ['dir/moved', 'mv dir ..; mv other dir'],
    ['backdated', 'touch -r backdated ../time; printf new > backdated; touch -r ../time backdated'],
  ])("doesn't hide a change to %s", async (path, command) => {
    expect(await narrow({ pattern: 'new' })).not.toContain(path);
    execFileSync('sh', ['-c', command], { cwd: space.cwd });
    for (let round = 0; round < 3; round++) expect(await narrow({ pattern: 'new' })).toContain(path);
  });

  test('a second thread, which checks half of a long list, finds the same', async () => {
    const args = { pattern: 'ab' };
    // A file that is gone stays unlike its copy.
    execFileSync('rm', ['1'], { cwd: space.cwd });
    const fourTimes = (some) => [some, some, some, some].flat();
    const expected = await narrowAmong(paths.slice(0, 1000), args);
    expect([expected.includes('1'), expected.length < 500]).toEqual([true, true]);
    expect(await narrowAmong(fourTimes(paths.slice(0, 1000)), args)).toEqual(fourTimes(expected));
  });
});
