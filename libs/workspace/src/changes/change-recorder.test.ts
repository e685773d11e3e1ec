import { execFileSync } from 'node:child_process';
import fs, { readdirSync, rmSync, truncateSync, writeFileSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { join } from 'node:path';
import { ApprovalRule, LIMITS } from '@coppice/protocol';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { Git } from '../git/git';
import { Workspace } from '../workspace.test-support';
import { FolderWatch } from './folder-watch';

let space;
beforeEach(() => {
  space = new Workspace();
  space.scope = { ...space.scope, recording: { homeDir: space.home, longCommandMs: Infinity } };
});
afterEach(() => {
  vi.restoreAllMocks();
  syncBuiltinESMExports();
  return space.remove();
});

const sh = (command) =>
  execFileSync('sh', ['-c', command], { cwd: space.cwd, encoding: 'utf8', stdio: 'pipe' });
const commit = () =>
  sh('git init -q; git add -A; git -c user.name=A -c user.email=a@example.com commit -qm First');
const indexFolder = () => {
  const cache = join(space.home, '.cache/coppice/changes');
  return join(cache, readdirSync(cache)[0]);
};
/** A line for each change. */
async function run(command) {
  const text = (blob) => (blob ? JSON.stringify(space.blobs.get(blob.sha256).toString()) : 'none');
  return (await space.call('bash', { command })).fileChanges.map(
    ({ path, before, after, unrecorded, mode, afterMode }) =>
      `${path}: ${unrecorded || `${text(before)} to ${text(after)}`}` +
      (before && afterMode ? `, ${mode.toString(8)} to ${afterMode.toString(8)}` : ''),
  );
}

test("a version is what was on disk, whatever git's attributes make of it, and the index copies only what git lacks", async () => {
  space.put({
    '.gitattributes': '* text=auto ident',
    crlf: 'a\r\n$Id: x $',
    plain: 'a',
    '.gitignore': '*.log',
    'kept.log': 'a',
  });
  commit();
  sh('git add -f kept.log');
  expect(await run('true')).toEqual([]);
  // The file with other bytes, the tree and its commit. Git has the others, and the tree that holds only those.
  expect(sh(`git --git-dir=${indexFolder()} count-objects`)).toMatch(/^3 objects/);
  expect(await run('for file in crlf plain kept.log new.log; do printf b > $file; done')).toEqual([
    'crlf: "a\\r\\n$Id: x $" to "b"',
    'kept.log: "a" to "b"',
    'plain: "a" to "b"',
  ]);
});

test('changes within one second are told apart, even if the size and the time stay', async () => {
  await run('printf a > file; touch -t 202001010000 file');
  expect(await run('printf b > file; touch -t 202001010000 file')).toEqual(['file: "a" to "b"']);
  expect(await run('chmod 600 file')).toEqual(['file: "b" to "b", 644 to 600']);
  sh('chmod 640 file');
  expect(await run('true')).toEqual([]);
});

test("a person's edit between calls is never a command's, wherever it is made", async () => {
  space.put({ '.gitignore': 'built/', 'built/old': 'a', 'src/a': 'a', linked: 'a' });
  sh('mkdir empty; ln linked ../link');
  const edits = [
    ['printf b > src/a', 'src/a'],
    ['printf b > empty/new', 'empty/new'],
    ['mkdir -p new/deep; printf b > new/deep/a', 'new/deep/a'],
    ['printf b > new/deep/a', 'new/deep/a'],
    ['rm .gitignore; printf b > built/old', 'built/old'],
    ['printf b > built/old', 'built/old'],
  ];
  for (const [edit, path] of edits) {
    // The second of these finds all quiet, and makes no scan first.
    expect([await run('true'), await run('true')]).toEqual([[], []]);
    sh(edit);
    expect(await run(`printf c > ${path}`)).toEqual([`${path}: "b" to "c"`]);
  }
  await run('true');
  // No watch sees this one. The file's time tells, once the clock has ticked.
  sh('printf b > ../link; sleep 0.05');
  expect(await run('true')).toEqual([]);
});

test('what the watch reports is enough to find every kind of change', async () => {
  space.put({ '.gitignore': '*.log', 'a/f': '1', '*': '1', linked: '1', twin: '1' });
  sh('ln linked ../link; ln twin twin2');
  await run('true');
  const steps = [
    ['printf 2 > ../link', 'linked: "1" to "2"'],
    ['printf 2 > "*"; touch new.log', '*: "1" to "2"'],
    ['mv a b', 'a/f: "1" to none', 'b/f: none to "1"'],
    ['printf 2 > b/f', 'b/f: "1" to "2"'],
    ['mv b ../b; ln -s ../b b', 'b/f: "2" to none', 'b: none to "../b"'],
    ['rm b; git init -q b; printf 1 > b/f', 'b/f: none to "1"', 'b: "../b" to none'],
    ['printf 1 > b/g', 'b/g: none to "1"'],
    ['printf 1 > .env', '.env: it holds secrets'],
    ['rm .env', '.env: it holds secrets'],
  ];
  for (const [command, ...changes] of steps)
    expect([command, ...(await run(command)).sort()]).toEqual([command, ...changes]);
  sh('printf 2 > twin');
  expect(await run('printf 3 > twin')).toEqual(['twin: "2" to "3"', 'twin2: "2" to "3"']);
});

test("a nested repository's files are recorded, though git's cache of its parent is still valid", async () => {
  // Git trusts its cache only for a folder that is older than its index.
  const nest = (name, year) => `git init -q ${name}; printf 1 > ${name}/f; touch -t ${year}01010000 .`;
  sh(nest('old', 2020));
  expect(await run('printf 2 > old/f')).toEqual(['old/f: "1" to "2"']);
  expect(await run(nest('new', 2021))).toEqual(['new/f: none to "1"']);
});

test("a nested repository's files are recorded, though the watch reports nothing of its .git", async () => {
  sh('git init -q ../other; mkdir ../other/d; printf 1 > ../other/d/f');
  // The second of these begins the watch.
  expect([await run('touch a'), await run('touch a')]).toEqual([['a: none to ""'], []]);
  expect(await run('mv ../other nested')).toEqual(['nested/d/f: none to "1"']);
  expect(await run('mkdir plain; touch plain/f')).toEqual(['plain/f: none to ""']);
  expect(await run('git init -q plain')).toEqual([]);
  expect(await run('rm plain/f')).toEqual(['plain/f: "" to none']);
  expect(await run('touch plain/g')).toEqual(['plain/g: none to ""']);
});

test.each(['with', 'without'])(
  "%s a watch, a file that .git/info/exclude no longer hides isn't taken for a new one",
  async (watch) => {
    if (watch === 'without') vi.spyOn(FolderWatch.prototype, 'take').mockResolvedValue(undefined);
    space.put({ 'a/f': '1', 'b/f': '1' });
    // The files have to be older than a tick of the clock.
    sh('git init -q; printf "a\\nb" > .git/info/exclude; sleep 0.05');
    expect([await run('touch c'), await run('touch c')]).toEqual([['c: none to ""'], []]);
    expect(await run('printf b > .git/info/exclude')).toEqual([]);
    await run('touch c');
    sh(': > .git/info/exclude');
    expect(await run('printf 2 > b/f')).toEqual(['b/f: "1" to "2"']);
  },
);

test.runIf(process.platform === 'linux')(
  "the files of a folder that no longer ignores itself aren't taken for new ones",
  async () => {
    space.put({ 'cache/.gitignore': '*', 'cache/f': '1' });
    expect([await run('touch a'), await run('touch a; sleep 0.05')]).toEqual([['a: none to ""'], []]);
    expect(await run('rm cache/.gitignore')).toEqual([]);
  },
);

test.each(['with', 'without'])(
  '%s a watch, an old file is recorded as new only if it was moved in',
  async (watch) => {
    if (watch === 'without') vi.spyOn(FolderWatch.prototype, 'take').mockResolvedValue(undefined);
    space.put({ 'cache/.gitignore': '*', 'cache/f': '1', '../old/f': '2' });
    expect([await run('touch a'), await run('touch a; sleep 0.05')]).toEqual([['a: none to ""'], []]);
    expect((await run('rm cache/.gitignore; printf b > b')).sort()).toEqual([
      'b: none to "b"',
      'cache/f: it is older than the command, and may have been there before',
    ]);
    expect(await run('mv ../old .; printf x > .gitignore')).toEqual([
      '.gitignore: none to "x"',
      'old/f: none to "2"',
    ]);
  },
);

test.each([
  ['emptied', ': > ~/.config/git/ignore'],
  ['replaced by another file', 'git config --global core.excludesFile ~/other'],
])(
  "without a watch, an old file isn't taken for a new one when the user's own ignore rules are %s",
  async (_, change) => {
    vi.spyOn(FolderWatch.prototype, 'take').mockResolvedValue(undefined);
    const rules = join(space.home, '.config/git/ignore');
    // The file has to be older than a tick of the clock.
    sh(`mkdir -p $(dirname ${rules}); printf notes > ${rules}; printf 1 > notes; sleep 0.05`);
    expect(await run('touch a')).toEqual(['a: none to ""']);
    expect(await run(`${change}; touch b`)).toEqual(['b: none to ""']);
  },
);

test("the ignore rules that a project's git config names hold too", async () => {
  space.put({ rules: 'notes' });
  commit();
  sh('git config core.excludesFile rules');
  expect(await run('touch a notes')).toEqual(['a: none to ""']);
});

test("those of a repository that ignores the whole project don't", async () => {
  sh('cd ..; git init -q; echo "*" > rules; git config core.excludesFile "$PWD/rules"');
  expect(await run('touch a')).toEqual(['a: none to ""']);
});

describe.each([
  'rm -rf .git',
  'rm -rf .git; git init -q',
  'rm -rf .git; git init -q --separate-git-dir ../moved',
])('after `%s`', (command) => {
  test('by a person, changes are still recorded', async () => {
    space.put({ f: '1' });
    commit();
    // With this file the tree is the index's own, so no scan misses anything.
    await run('touch untracked');
    sh(command);
    expect(await run('printf 4 > f')).toEqual(['f: "1" to "4"']);
  });

  test("by a command, its record says why it is empty, and the next one's is whole", async () => {
    space.put({ f: '1', 'src/g': '2', 'src/h': '3' });
    commit();
    expect(await run(`${command}; printf 4 > src/g; touch src/new`)).toEqual([
      ".: the project's .git, which had the earlier versions, was deleted",
    ]);
    expect(await run('printf 5 > src/h')).toEqual(['src/h: "3" to "5"']);
  });
});

test('edits are recorded alike before, with and after changes that need a new tree', async () => {
  space.put({ 'd/a b': '1', 'd/-c': '1', 'é*': '1', '.env': '1' });
  await run('true');
  const steps = [
    ['printf 2 > "d/a b"; printf 2 > é*', 'd/a b: "1" to "2"', 'é*: "1" to "2"'],
    ['printf 3 > "d/a b"; touch d/-c', 'd/a b: "2" to "3"'],
    ['printf 1 > "d/a b"', 'd/a b: "3" to "1"'],
    [
      'printf 2 > d/-c; printf 1 > é*; printf 1 > new',
      'd/-c: "1" to "2"',
      'new: none to "1"',
      'é*: "2" to "1"',
    ],
    ['printf 2 > new', 'new: "1" to "2"'],
    ['chmod 755 new', 'new: "2" to "2", 644 to 755'],
    ['printf 3 > new', 'new: "2" to "3"'],
    ['rm new; mkdir new; printf 1 > new/a', 'new: "3" to none', 'new/a: none to "1"'],
    ['printf 3 > d/-c', 'd/-c: "2" to "3"'],
    ['printf 2 > .env', '.env: it holds secrets'],
    ['printf 4 > d/-c', 'd/-c: "3" to "4"'],
    ['ln d/-c ../link; printf 5 > ../link', 'd/-c: "4" to "5"'],
    ['printf 2 > "d/a b"', 'd/a b: "1" to "2"'],
    ['mv d ..; ln -s ../d d', 'd: none to "../d"', 'd/-c: "5" to none', 'd/a b: "2" to none'],
  ];
  for (const [command, ...changes] of steps)
    expect([command, ...(await run(command))]).toEqual([command, ...changes]);
});

test("without a watch, edits are told apart though the file system's clock hasn't ticked", async () => {
  vi.spyOn(FolderWatch.prototype, 'take').mockResolvedValue(undefined);
  const [{ lstatSync }, tickMs] = [fs, Date.now() + 600_000];
  vi.spyOn(fs, 'lstatSync').mockImplementation((...args) => {
    const stats = lstatSync(...args);
    return stats && Object.assign(stats, { ctimeMs: tickMs, mtimeMs: tickMs });
  });
  syncBuiltinESMExports();
  space.put({ a: '' });
  expect(await run('printf 1 > a')).toEqual(['a: "" to "1"']);
  expect(await run('printf 2 > a')).toEqual(['a: "1" to "2"']);
});

test("a file that becomes a symlink as it is read isn't recorded with its target's content", async () => {
  space.put({ a: '1', '../outside': 'private' });
  const { storeFiles } = Git.prototype;
  vi.spyOn(Git.prototype, 'storeFiles').mockImplementationOnce(function (paths) {
    sh('ln -sf ../outside a');
    return storeFiles.call(this, paths);
  });
  expect(await run('printf 22 > a')).toEqual(['a: "1" to "../outside"']);
});

test("a project's own program is recorded, though it has the name of one that only reads", async () => {
  space.put({ '../bin/ls': '#!/bin/sh\nprintf a > made' });
  sh('chmod +x ../bin/ls');
  space.scope = {
    ...space.scope,
    env: { ...space.scope.env, PATH: `${space.path('../bin')}:/usr/bin:/bin` },
  };
  expect(await run('ls')).toEqual(['made: none to "a"']);
});

test('a check that runs again has the changes of the try that was cut off', async () => {
  space.scope = { ...space.scope, recording: { ...space.scope.recording, repeatsIn: 'run' } };
  await run('printf a >> log');
  expect(await run('printf a >> log')).toEqual(['log: none to "aa"']);
  expect(await run('printf b >> log')).toEqual(['log: "aa" to "aab"']);
});

test('a call is recorded even if it is noticed meanwhile that the folder has become a repository', async () => {
  await run('git init -q');
  const now = performance.now.bind(performance);
  const clock = vi.spyOn(performance, 'now');
  const onOutput = () => clock.mockImplementation(() => now() + 11 * 60 * 1000);
  const { fileChanges } = await space.call('bash', { command: 'echo later; touch a' }, { onOutput });
  expect(fileChanges).toMatchObject([{ path: 'a', unrecorded: '' }]);
  expect(await run('printf b > a')).toEqual(['a: "" to "b"']);
});

test('an index that is locked, damaged or deleted is built again', async () => {
  space.put({ a: '0' });
  await run('true');
  const damages = [
    () => writeFileSync(join(indexFolder(), 'index.lock'), ''),
    () => writeFileSync(join(indexFolder(), 'index'), 'rubbish'),
    () => rmSync(indexFolder(), { recursive: true }),
  ];
  for (const [index, damage] of damages.entries()) {
    damage();
    expect(await run(`printf ${index + 1} > a`)).toEqual([`a: "${index}" to "${index + 1}"`]);
  }
});

test("what can't be kept is named: a denied file, a name that isn't text, and a folder with too many changes", async () => {
  const deny = [ApprovalRule.create({ toolName: 'read', path: 'private' })];
  space.scope = { ...space.scope, policy: { ...space.scope.policy, deny } };
  const script = `echo a > private; touch small "$(printf 'bad\\377')"; mkdir many; cd many; seq ${LIMITS.filesPerRewind} | xargs touch`;
  space.put({ 'make.sh': script });
  expect(await run('sh make.sh')).toEqual([
    'small: none to ""',
    "bad\uFFFD: its name isn't UTF-8",
    'private: a rule denies reading it',
    `many: over ${LIMITS.filesPerRewind} files changed in one call`,
  ]);
});

test('in a huge folder nothing is copied, and the command still runs', async () => {
  for (let index = 0; index < 70; index++) {
    space.put({ [`sparse${index}`]: '' });
    truncateSync(space.path(`sparse${index}`), 16_000_000);
  }
  expect(await run('printf a > made')).toEqual([".: the files that aren't in git have over 1 GB"]);
  expect([space.text('made'), readdirSync(join(indexFolder(), 'objects'))]).toEqual(['a', ['info']]);
});

test("each file counts toward a call's bytes, though it is a copy of another or only its mode has changed", async () => {
  space.put(Object.fromEntries(Array.from({ length: 9 }, (_, index) => [`copies/${index}`, ''])));
  await run('true');
  space.put({ 'grow.sh': 'for file in copies/*; do dd if=/dev/null of=$file bs=1 seek=15000000; done' });
  const tooMuch = ['copies: over 128 MB changed in one call'];
  const reasons = async (command) =>
    (await space.call('bash', { command })).fileChanges.map(
      ({ path, unrecorded }) => `${path}: ${unrecorded}`,
    );
  expect(await reasons('sh grow.sh')).toEqual(tooMuch);
  expect(await reasons('chmod 600 copies/*')).toEqual(tooMuch);
});
