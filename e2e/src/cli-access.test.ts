import { execFileSync } from 'node:child_process';
import { cpSync, existsSync } from 'node:fs';
import { join } from 'node:path';
import { stopGateway } from '@coppice/client/launch';
import { findHome } from '@coppice/profile/home';
import { expect, test } from 'vitest';
import { startClusterIn } from './support/world';

test('config init-xdg waits for the gateway to stop, and the sessions and settings come along', async () => {
  const cluster = await startClusterIn('embedded', { start: false, config: { approval: 'ask' } });
  const user = { ...cluster.env, COPPICE_HOME: undefined };
  const cli = (...args) => cluster.cli([...args, '--json'], { env: user });
  const dotFolder = findHome(user).dataDir;
  cpSync(cluster.home, dotFolder, { recursive: true });
  try {
    const { sessionId } = (await cli('chat', '--model', 'demo', 'hello')).json;
    expect((await cli('config', 'init-xdg')).json.error.message).toContain('coppice gateway stop');
    expect((await cluster.cli(['config', 'init-xdg'])).stderr).toContain('COPPICE_HOME is set');
    await cli('gateway', 'stop');

    const [configDir, dataDir, stateDir] = ['.config', '.local/share', '.local/state'].map((base) =>
      join(user.HOME, base, 'coppice'),
    );
    expect((await cli('config', 'init-xdg')).json).toEqual({ configDir, dataDir, stateDir, changed: true });
    const git = (...args) => execFileSync('git', args, { cwd: configDir, encoding: 'utf8' });
    git('init', '--quiet');
    const paths = ['keys.yml', 'config.yml'].map((name) => `profiles/default/${name}`);
    expect(git('check-ignore', ...paths)).toBe('profiles/default/keys.yml\n');
    expect((await cli('session', 'show', sessionId)).json).toMatchObject({ counts: { userMessages: 1 } });
    const [approval, status, again] = await Promise.all([
      cli('config', 'get', 'approval'),
      cli('gateway', 'status'),
      cli('config', 'init-xdg'),
    ]);
    expect([approval.json.value, status.json.logPath, again.json.changed, existsSync(dotFolder)]).toEqual([
      'ask',
      join(stateDir, 'logs/gateway.log'),
      false,
      false,
    ]);
  } finally {
    await stopGateway(findHome(user));
    await cluster.stop();
  }
}, 120_000);
