import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import { STARTER_VARIABLE } from '@coppice/profile/gateway-record';
import { SessionEnvironments, silentLogger } from '@coppice/runtime';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { environmentFallback } from './environment-fallback';

const root = makeTempDir();
for (const dir of ['repo/.git', 'repo/src', 'repo/vendored/.git', 'other'])
  mkdirSync(join(root, dir), { recursive: true });

function startedIn(dir, variables = {}) {
  const starter = JSON.stringify({ profile: 'work', cwd: join(root, dir) });
  const env = { HOME: root, DATABASE_URL: 'prod', [STARTER_VARIABLE]: starter, ...variables };
  return new SessionEnvironments(environmentFallback(env, AbortSignal.abort(), silentLogger));
}

test.each([
  ['repo/src', 'work', 'repo', 'prod'],
  ['repo', 'default', 'repo', undefined],
  ['repo', 'work', 'repo/vendored', undefined],
  ['.', 'work', 'other', undefined],
])('started in %s, a session of %s in %s has the database %s', async (startDir, profile, dir, database) => {
  const { env, isPlain } = await startedIn(startDir).find(['id'], profile, join(root, dir));
  expect([env.DATABASE_URL, env.HOME, isPlain]).toEqual([database, root, database === undefined]);
});

test("where the login shell doesn't work, the system's programs are still found", async () => {
  const { env } = await startedIn('repo', { SHELL: '/no/such/shell' }).find(['id'], 'default', root);
  expect(env).toEqual({ HOME: root, SHELL: '/no/such/shell', PATH: expect.stringContaining(':/usr/bin:') });
});

test("a run that starts before its prompt is acknowledged has that prompt's environment", async () => {
  const environments = startedIn('repo');
  let accept;
  environments.rememberIfAccepted('id', { OWN: '1' }, new Promise((done) => (accept = done)));
  const found = environments.find(['id'], 'work', join(root, 'repo'));
  setImmediate(() => accept(true));
  expect((await found).env).toEqual({ OWN: '1' });
});
