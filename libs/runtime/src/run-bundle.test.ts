import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isReplacedBuild } from '@coppice/protocol';
import { buildSync } from 'esbuild';
import { beforeEach, expect, test } from 'vitest';

const [{ text: LOADER }] = buildSync({
  stdin: {
    contents: `import { runBundle } from './run-bundle';
      runBundle({ dir: __dirname, name: 'program', entry: process.argv[2], findDataDir: () => process.env.DATA_DIR });`,
    resolveDir: import.meta.dirname,
  },
  bundle: true,
  platform: 'node',
  write: false,
}).outputFiles;

let dist, home, tmp;
const folderIn = (parent) => join(parent, `.coppice-code-${process.getuid()}`);
const cacheIn = (parent) => join(folderIn(parent), readdirSync(folderIn(parent))[0]);
const writeChunk = (name, code) => writeFileSync(join(dist, name), `(function (require, module) {${code}})`);
const run = (entry, flags = [], args = []) =>
  execFileSync(process.execPath, [...flags, join(dist, 'program.cjs'), entry, ...args], {
    env: { TMPDIR: tmp, DATA_DIR: home },
    encoding: 'utf8',
  }).trim();

beforeEach(() => {
  tmp = mkdtempSync(join(tmpdir(), 'bundle-'));
  dist = join(tmp, 'dist');
  home = join(tmp, 'home');
  mkdirSync(dist);
  writeFileSync(join(dist, 'program.cjs'), LOADER);
  writeChunk('first.js', "console.log(require('./word.js')())");
  writeChunk('word.js', "module.exports = () => 'one'");
});

test('compiled code is used again, unless it is cut short or of another build', () => {
  expect(run('first.js')).toBe('one');
  // V8 compares only the lengths of the sources, so the old word shows that it compiled nothing.
  writeChunk('word.js', "module.exports = () => 'two'");
  const { ino } = statSync(cacheIn(dist));
  expect(run('first.js')).toBe('one');
  expect(statSync(cacheIn(dist)).ino).toBe(ino);

  writeFileSync(cacheIn(dist), readFileSync(cacheIn(dist)).subarray(0, -1));
  expect(run('first.js')).toBe('two');

  writeChunk('word.js', "module.exports = () => 'six'");
  writeChunk('second.js', "console.log(require('./word.js')())");
  expect(run('second.js')).toBe('six');
});

test('a process that has dropped its old code keeps that in the cache when it adds a chunk', () => {
  const flags = ['--stress-flush-code', '--expose-gc', '--min-semi-space-size=8'];
  writeChunk('late.js', '');
  writeChunk(
    'first.js',
    `console.log(require('./word.js')());
     if (process.argv[3]) setImmediate(() => (gc(), gc(), require('./late.js')));`,
  );
  run('first.js', flags);
  run('first.js', flags, ['late']);
  writeChunk('word.js', "module.exports = () => 'two'");
  expect(run('first.js', flags)).toBe('one');
});

test('damaged code is compiled again', () => {
  run('first.js');
  writeFileSync(cacheIn(dist), readFileSync(cacheIn(dist)).fill(0, statSync(cacheIn(dist)).size - 100));
  writeChunk('word.js', "module.exports = () => 'two'");
  expect(run('first.js')).toBe('two');
});

test('a new cache removes those that are over a month old', () => {
  mkdirSync(folderIn(dist), { mode: 0o700 });
  for (const days of [29, 31]) {
    const [path, at] = [join(folderIn(dist), `aged-${days}`), new Date(Date.now() - days * 86_400_000)];
    writeFileSync(path, '');
    utimesSync(path, at, at);
  }
  run('first.js');
  expect(readdirSync(folderIn(dist)).sort()).toEqual(['aged-29', expect.stringMatching(/^program-/)]);
});

test('a folder that others can write in is passed over for the home, if there is one', () => {
  mkdirSync(folderIn(dist));
  chmodSync(folderIn(dist), 0o777);
  expect(run('first.js')).toBe('one');
  expect(readdirSync(tmp)).toEqual(['dist']);
  mkdirSync(home);
  expect(run('first.js')).toBe('one');
  expect(readdirSync(folderIn(dist))).toEqual([]);
  expect(readdirSync(folderIn(home))).toHaveLength(1);
});

test('a chunk that an upgrade has removed is known as such', () => {
  writeChunk(
    'first.js',
    "try { require('./program-GONE2345.js') } catch ({ code, message }) { console.log(JSON.stringify({ code, message })) }",
  );
  expect(isReplacedBuild(JSON.parse(run('first.js')))).toBe(true);
});
