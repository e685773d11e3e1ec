import { execFile } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { makeTempDir, startCluster } from '@coppice/testing';
import { afterEach, expect, test } from '@jest/globals';

const root = fileURLToPath(new URL('../..', import.meta.url));
const readJson = (name) => JSON.parse(readFileSync(join(root, name), 'utf8'));

let cluster;
afterEach(() => cluster?.stop());

test("installed outside the checkout from npm pack's tarball, coppice chat runs a turn", async () => {
  cluster = await startCluster('embedded', { start: false });
  const run = (program, args, cwd) => promisify(execFile)(program, args, { cwd, env: cluster.env });
  const prefix = makeTempDir();
  const npm = (...args) => run('npm', [...args, '--offline', '--no-update-notifier'], prefix);

  const [{ filename }] = JSON.parse((await npm('pack', '--json', root)).stdout);
  // What the package depends on is linked from the checkout, so that no registry is needed.
  const dependencies = Object.keys(readJson('package.json').dependencies).map((name) =>
    join(root, 'node_modules', name),
  );
  writeFileSync(join(prefix, 'package.json'), '{}');
  await npm('install', '--install-links=false', '--ignore-scripts', '--no-audit', `./${filename}`, ...dependencies);

  writeFileSync(join(cluster.workDir, 'marker.txt'), '');
  const chat = ['chat', '--json', '--model', 'demo', 'What is in this repository?'];
  const { stdout } = await run(join(prefix, 'node_modules/.bin/coppice'), chat, cluster.workDir);
  expect(JSON.parse(stdout)).toMatchObject({
    outcome: 'completed',
    answer: expect.stringContaining('marker.txt'),
  });
}, 180_000);

test('the package lock names no registry but the public one, so that it installs anywhere', () => {
  const sources = Object.values(readJson('package-lock.json').packages).map(({ resolved = '' }) => resolved);
  expect(sources.filter((source) => /:\/\/(?!registry\.npmjs\.org\/)/.test(source))).toEqual([]);
});
