import * as fs from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { findHome, foldersPath, rolloutsDir, xdgHome } from '../home';
import { copyHome } from './move-home';

let env, old, xdg;

function write(path, text, mode = 0o644) {
  fs.mkdirSync(dirname(path), { recursive: true });
  fs.writeFileSync(path, text, { mode });
}

const read = (...parts) => fs.readFileSync(join(...parts), 'utf8');
const files = () =>
  Object.fromEntries(
    fs
      .readdirSync(env.HOME, { recursive: true, withFileTypes: true })
      .filter((entry) => entry.isFile())
      .map(({ parentPath, name }) => [
        join(parentPath, name).slice(env.HOME.length + 1),
        read(parentPath, name),
      ]),
  );

beforeEach(() => {
  env = { HOME: fs.realpathSync(fs.mkdtempSync(join(tmpdir(), 'coppice-move-'))) };
  [old, xdg] = [findHome(env), xdgHome(env)];
  write(join(old.dataDir, 'profiles/default/keys.yml'), 'keys', 0o600);
  write(join(old.dataDir, 'embedded/postgres/base'), 'sessions');
  write(join(old.dataDir, 'logs/gateway.log'), 'log');
  write(join(old.dataDir, 'my-notes.txt'), 'notes');
  write(join(old.dataDir, 'gateway.json'), 'stale');
});
afterEach(() => fs.rmSync(env.HOME, { recursive: true }));

test('each file goes to its kind of folder with its mode, and the new home is found from then on', async () => {
  write(join(old.dataDir, 'keybindings.json'), 'remapped');
  const before = files();
  await copyHome(old, xdg);

  expect(files()).toEqual({
    ...before,
    '.config/coppice/profiles/default/keys.yml': 'keys',
    '.config/coppice/keybindings.json': 'remapped',
    '.local/share/coppice/embedded/postgres/base': 'sessions',
    '.local/share/coppice/my-notes.txt': 'notes',
    '.local/share/coppice/folders.json': expect.any(String),
    '.local/state/coppice/logs/gateway.log': 'log',
  });
  expect(fs.statSync(join(xdg.configDir, 'profiles/default/keys.yml')).mode & 0o777).toBe(0o600);
  expect(findHome(env)).toEqual(xdg);
  expect(findHome({ COPPICE_HOME: xdg.dataDir })).toEqual(xdg);
  expect(findHome({ ...env, COPPICE_HOME: old.dataDir })).toEqual(old);
});

test("a profile's rollouts go with the data", async () => {
  write(join(old.dataDir, 'profiles/default/sessions/archive/a.jsonl.gz'), 'cold');
  await copyHome(old, xdg);

  expect(read(rolloutsDir(xdg, 'default'), 'archive/a.jsonl.gz')).toBe('cold');
  expect(fs.readdirSync(join(xdg.configDir, 'profiles/default'))).toEqual(['keys.yml']);
});

test('the XDG variables are heeded, unless they are empty or relative', () => {
  expect(xdgHome({ HOME: '/u', XDG_CONFIG_HOME: '/c/', XDG_DATA_HOME: 'data', XDG_STATE_HOME: '' })).toEqual({
    configDir: '/c/coppice',
    dataDir: '/u/.local/share/coppice',
    stateDir: '/u/.local/state/coppice',
  });
});

test('links out of the home and within it still lead to their files', async () => {
  write(join(env.HOME, 'dotfiles/config.yml'), 'config');
  fs.symlinkSync('../../../dotfiles/config.yml', join(old.dataDir, 'profiles/default/config.yml'));
  fs.symlinkSync('../../my-notes.txt', join(old.dataDir, 'profiles/default/notes'));
  await copyHome(old, xdg);
  fs.rmSync(old.dataDir, { recursive: true });

  const texts = ['config.yml', 'notes'].map((name) => read(xdg.configDir, 'profiles/default', name));
  expect(texts).toEqual(['config', 'notes']);
});

test('what a killed move left behind is replaced', async () => {
  write(join(xdg.dataDir, '.moving/embedded/postgres/base'), 'sess');
  expect(findHome(env)).toEqual(old);
  await copyHome(old, xdg);

  expect(read(xdg.dataDir, 'embedded/postgres/base')).toBe('sessions');
  expect(fs.readdirSync(xdg.dataDir).sort()).toEqual(['embedded', 'folders.json', 'my-notes.txt']);
});

test.each([
  [
    'profiles are there already',
    () => write(join(xdg.configDir, 'profiles/a/x'), 'x'),
    /profiles is in the way/,
  ],
  ['a folder cannot be made', () => write(join(env.HOME, '.local/state'), 'a file'), /ENOTDIR/],
  ['a folder is inside the old home', () => fs.symlinkSync(old.dataDir, join(env.HOME, '.config')), /inside/],
])('nothing moves if %s', async (_, obstruct, reason) => {
  obstruct();
  const before = files();

  await expect(copyHome(old, xdg)).rejects.toThrow(reason);
  expect([files(), findHome(env)]).toEqual([before, old]);
});

test('a failure at the commit takes every copy back', async () => {
  fs.mkdirSync(foldersPath(xdg.dataDir), { recursive: true });
  const before = files();

  await expect(copyHome(old, xdg)).rejects.toThrow(/Nothing was moved.*EISDIR/);
  expect(files()).toEqual(before);
});

test('folders.json may have a BOM and CRLF, and a broken one is named', () => {
  write(foldersPath(xdg.dataDir), '\uFEFF{"configDir": "/c",\r\n"stateDir": "/s"}\r\n');
  expect(findHome(env)).toEqual({ configDir: '/c', dataDir: xdg.dataDir, stateDir: '/s' });
  for (const text of ['', 'null', '{"configDir": "c", "stateDir": "/s"}']) {
    write(foldersPath(xdg.dataDir), text);
    expect(() => findHome(env)).toThrow(`${foldersPath(xdg.dataDir)} must be JSON`);
  }
});
