import { execFileSync } from 'node:child_process';
import {
  chmodSync,
  chownSync,
  cpSync,
  mkdirSync,
  mkdtempSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';

const SECRETS = ['owner', 'store', 'postgres', 'nats', 'redis', 'host'];
const isRoot = process.getuid() === 0;
// Only root can give files away. For anyone else, the scripts run with that user as every owner.
const [uid, gid] = isRoot ? [4242, 4343] : [process.getuid(), process.getgid()];

let root;
const at = (...path) => join(root, ...path);
const read = (...path) => readFileSync(at(...path), 'utf8');
const ownerOf = (path) => `${statSync(at(path)).uid}:${statSync(at(path)).gid}`;

beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'coppice-docker-'));
  chmodSync(root, 0o755);
  for (const dir of [
    'bin',
    'etc',
    'home',
    'link',
    'nats',
    'work space',
    ...SECRETS.map((name) => `secrets/${name}`),
  ]) {
    mkdirSync(at(dir), { recursive: true });
  }
  chownSync(at('work space'), uid, gid);
  cpSync(new URL('../docker', import.meta.url), at('deploy/docker'), { recursive: true });
});
afterEach(() => rmSync(root, { recursive: true }));

function run(script, args = [], env = {}) {
  return execFileSync(at(script), args, {
    cwd: '/',
    encoding: 'utf8',
    stdio: 'pipe',
    env: {
      PATH: process.env.PATH,
      HOME: '/cache',
      COPPICE_ETC_DIR: at('etc'),
      COPPICE_HOME: at('home'),
      COPPICE_LINK_DIR: at('link'),
      COPPICE_NATS_DIR: at('nats'),
      COPPICE_NATS_USER: `${uid}:${gid}`,
      COPPICE_SECRETS_DIR: at('secrets'),
      COPPICE_WORKSPACE: at('work space'),
      ...env,
    },
  });
}
const init = (env) => run('deploy/docker/init.sh', [], env);

test('init generates each secret once, and gives the home to the owner of the workspace', () => {
  init();
  const secrets = SECRETS.map((name) => read('secrets', name, 'secret').trim());
  expect(new Set(secrets.filter((secret) => /^[0-9a-f]{64}$/.test(secret))).size).toBe(6);
  expect(read('secrets/nats/nats.conf')).toBe(`authorization { token: "${secrets[3]}" }\n`);
  expect(read('secrets/redis/redis.conf')).toBe(`requirepass "${secrets[4]}"\n`);
  expect(['home', 'home/profiles/default/skills', 'link', 'nats'].map(ownerOf)).toEqual(
    Array(4).fill(`${uid}:${gid}`),
  );
  expect(statSync(at('home')).mode & 0o777).toBe(0o700);

  init();
  expect(SECRETS.map((name) => read('secrets', name, 'secret').trim())).toEqual(secrets);
});

test('init refuses a user that is not given in numbers', () => {
  expect(() => init({ COPPICE_USER: 'ada' })).toThrow('COPPICE_USER must be UID:GID');
});

test('`coppice` runs as the owner of the home, who gets a name, with its arguments intact', () => {
  init();
  // The Node of the tests may be in a folder that is closed to that user.
  writeFileSync(at('bin/node'), '#!/bin/sh\necho "$(id -u):$(id -g)"; cat "$1"; echo "$2"', { mode: 0o755 });
  writeFileSync(at('bin/coppice.js'), 'the program\n');
  symlinkSync(at('deploy/docker/coppice.sh'), at('coppice'));
  for (const name of ['passwd', 'group']) writeFileSync(at('etc', name), 'root:x:0:\n');
  run('coppice', [], { PATH: `${at('bin')}:${process.env.PATH}` });
  const output = run('coppice', ['two $words'], { PATH: `${at('bin')}:${process.env.PATH}` });
  expect(output).toBe(`${uid}:${gid}\nthe program\ntwo $words\n`);
  const added = isRoot ? ['coppice:x:4242:4343:Coppice:/cache:/bin/sh\n', 'coppice:x:4343:\n'] : ['', ''];
  expect([read('etc/passwd'), read('etc/group')]).toEqual(added.map((line) => `root:x:0:\n${line}`));
});
