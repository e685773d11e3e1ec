import { existsSync, mkdirSync, readdirSync, readFileSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { gunzipSync } from 'node:zlib';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';
import { openTerminal } from './support/terminal';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
const json = async (...args) => (await world.cluster.cli([...args, '--json'])).json;

async function answered() {
  world.model.replyWith('It is **fine**.');
  const session = await world.converse();
  await session.turn('How is it?');
  return session.session;
}

test("on a terminal, a page is written to the session's directory and opened", async () => {
  const { id, cwd } = await answered();
  const bin = makeTempDir();
  const opened = join(bin, 'opened');
  for (const name of ['xdg-open', 'open'])
    writeFileSync(join(bin, name), `#!/bin/sh\necho "$1" > ${opened}.part && mv ${opened}.part ${opened}\n`, {
      mode: 0o755,
    });
  const env = { ...world.cluster.env, PATH: `${bin}:${world.cluster.env.PATH}` };
  const watcher = watch(bin);
  const { exitCode, screen } = await openTerminal({ ...world.cluster, env }, `session export ${id}`, bin)
    .ended;
  const path = screen.trim();
  expect([exitCode, path]).toEqual([
    0,
    expect.stringMatching(`^${cwd}/coppice-${id.slice(0, 8)}-[-T0-9]+\\.html$`),
  ]);
  while (!existsSync(opened)) await new Promise((resolve) => watcher.once('change', resolve));
  watcher.close();

  expect(readFileSync(opened, 'utf8').trim()).toBe(pathToFileURL(path).href);
  expect(readFileSync(path, 'utf8')).toMatch(
    /<strong>fine<\/strong>[^]*<script type="module">.+[^]*<\/html>\n$/,
  );
});

test('a name that ends in .jsonl gives JSONL, and a missing folder is named', async () => {
  const { id } = await answered();
  const folder = makeTempDir();
  const { path } = await json('session', 'export', id, '--out', join(folder, 'a.jsonl'));
  expect(JSON.parse(readFileSync(path, 'utf8').split('\n')[0])).toMatchObject({
    type: 'session',
    version: 3,
    id,
  });

  const refused = await world.cluster.cli(['session', 'export', id, '--out', join(folder, 'no/b.html')]);
  expect([refused.exitCode, refused.stderr]).toEqual([2, expect.stringContaining(`no folder ${folder}/no`)]);
  expect(readdirSync(folder)).toEqual(['a.jsonl']);
  expect((await world.cluster.cli(['session', 'export', id, '--out', '-'])).exitCode).toBe(2);
});

test("gc archives by each profile's rules, and the session still opens by its rollout's path", async () => {
  const old = join(makeTempDir(), 'old.jsonl');
  const timestamp = '2020-01-01T00:00:00Z';
  const records = [
    { type: 'session', version: 3, id: 'old', timestamp, cwd: world.cluster.workDir },
    { type: 'message', id: 'a', parentId: null, timestamp, message: { role: 'user', content: 'long ago' } },
  ];
  writeFileSync(old, records.map((record) => JSON.stringify(record)).join('\n'));
  const { sessionId } = await json('session', 'show', old);
  world.configure({ gc: { retainNewestGlobal: 0 } });
  const broken = join(world.cluster.env.COPPICE_HOME, 'profiles/broken');
  mkdirSync(broken);
  writeFileSync(join(broken, 'config.yml'), 'gc: { retainNewestGlobal: many }');

  expect((await json('gc', '--apply', '--retain-newest-per-cwd', '0')).archive).toMatchObject({
    wouldArchive: 1,
    archived: 1,
    errors: [expect.stringContaining('gc.retainNewestGlobal')],
  });
  expect((await json('session', 'list', '--archived')).sessions).toMatchObject([
    { sessionId, archived: true },
  ]);
  expect((await world.cluster.cli(['session', 'list'])).stderr).toBe(
    'Older ones are archived: coppice session list --archived\n',
  );
  const { rolloutPath } = await json('session', 'show', sessionId);
  expect(String(gunzipSync(readFileSync(rolloutPath)))).toContain('long ago');

  world.model.replyWith('Welcome back');
  expect(await json('chat', '--session', rolloutPath, 'hello')).toMatchObject({
    sessionId,
    answer: 'Welcome back',
  });
  expect((await json('session', 'list', '--archived')).sessions).toEqual([]);
});
