import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { makeTempDir, startCluster, startFakeModel } from '@coppice/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';

const isMac = process.platform === 'darwin';
let cluster, model, bin, loginEnv, script;

// The stand-in starts the home's script as a manager would, with none of the shell's variables.
beforeAll(async () => {
  [bin, model] = [makeTempDir(), await startFakeModel()];
  const config = { ...model.config, approval: 'auto' };
  cluster = await startCluster('embedded', { start: false, config, homeName: 'my 100% home' });
  script = join(cluster.home, 'start-at-login.sh');
  loginEnv = { ...cluster.env, COPPICE_HOME: undefined, PATH: '/usr/bin:/bin' };
  const variables = Object.entries(loginEnv).flatMap(([name, value]) => (value ? `'${name}=${value}'` : []));
  const start = `env -i ${variables.join(' ')} /bin/sh '${script}' </dev/null >/dev/null 2>&1 &`;
  const standIn = `#!/bin/sh\necho "$*" >>'${bin}/calls'\ncase "$*" in *start\\ *) ${start} ;; esac\n`;
  for (const name of ['systemctl', 'launchctl']) writeFileSync(join(bin, name), standIn, { mode: 0o755 });
  writeFileSync(join(cluster.env.HOME, '.profile'), 'export FROM_PROFILE=yes\n');
}, 180_000);

afterAll(async () => {
  await cluster?.stop();
  await model?.stop();
});

const cli = (args, env = {}) =>
  cluster.cli([...args, '--json'], { env: { PATH: `${bin}:${cluster.env.PATH}`, ...env } });
const takeCalls = () => {
  const calls = readFileSync(join(bin, 'calls'), 'utf8');
  writeFileSync(join(bin, 'calls'), '');
  return calls;
};

test('an installed gateway starts as at a login, stays stopped, and outlives its uninstall', async () => {
  const installed = await cli(['gateway', 'install'], { OPENAI_API_KEY: 'made-up' });
  expect(installed.json).toMatchObject({ installed: true, started: true });
  expect(installed.stderr).toMatch(/\$OPENAI_API_KEY.*coppice login openai/);
  const { json: status } = await cli(['gateway', 'status']);
  expect(status).toMatchObject({ running: true, startsAtLogin: true });

  // Over TCP no variables travel, as with a schedule.
  model.callTools([{ name: 'bash', arguments: { command: 'echo "$FROM_PROFILE,$OPENAI_API_KEY"' } }]);
  model.replyWith('Seen');
  await cli(['chat', 'look'], { COPPICE_GATEWAY: status.grpcAddress, COPPICE_TOKEN: cluster.endpoint.token });
  expect(model.lastRequest.messages.at(-1).text.trim()).toBe('yes,');

  // A second login finds the home served. A failure would have the manager try again.
  expect(spawnSync('/bin/sh', [script], { env: loginEnv }).status).toBe(0);
  takeCalls();
  expect((await cli(['gateway', 'install'])).json.started).toBe(false);
  expect(takeCalls()).not.toContain('start');
  expect(cluster.pids('gateway')).toEqual([status.pid]);

  expect((await cli(['gateway', 'stop'])).json).toMatchObject({ stopped: true, startsAtLogin: true });
  expect(takeCalls()).toMatch(isMac ? /^bootout / : /^--user stop coppice-\w+\.service/);

  // The next start is by an installation that the script doesn't name.
  const current = readFileSync(script, 'utf8');
  writeFileSync(script, current.replace(process.execPath, '/gone/node'));
  await cli(['gateway', 'start']);
  expect(readFileSync(script, 'utf8')).toBe(current);

  expect((await cli(['gateway', 'uninstall'])).json.removed).toBe(true);
  expect([installed.json.unitPath, script].filter(existsSync)).toEqual([]);
  expect((await cli(['gateway', 'status'])).json).toMatchObject({ running: true, startsAtLogin: false });
}, 180_000);

test("a remote gateway and a stack's home are refused", async () => {
  expect((await cli(['gateway', 'install'], { COPPICE_GATEWAY: '127.0.0.1:1' })).exitCode).toBe(2);
  const home = makeTempDir();
  mkdirSync(join(home, 'stack/postgres'), { recursive: true });
  expect((await cli(['gateway', 'install'], { COPPICE_HOME: home })).json.error.message).toContain(
    'serve stack',
  );
});

test("config init-xdg doesn't move a home from under its unit", async () => {
  const usualHome = { COPPICE_HOME: undefined };
  const { unitPath } = (await cli(['gateway', 'uninstall'], usualHome)).json;
  for (const path of [unitPath, join(cluster.env.HOME, '.coppice/start-at-login.sh')]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, '# Written by `coppice gateway install`.');
  }
  expect((await cli(['config', 'init-xdg'], usualHome)).json.error.message).toContain('gateway uninstall');
});
