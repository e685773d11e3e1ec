import { spawnSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { userInfo } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { findHome } from '@coppice/profile/home';
import { loginScriptPath } from '@coppice/profile/login-script';
import { makeTempDir } from '@coppice/testing';
import { beforeEach, describe, expect, test } from 'vitest';
import { Autostart } from './autostart';

const KEY = 'quince7marmalade3on9toast';
const ODD_NAME = `my "home" 100%h $USER & <it's> \\`;
let root, env;
beforeEach(() => {
  root = makeTempDir();
  env = { HOME: join(root, 'user'), PATH: join(root, 'bin'), OPENAI_API_KEY: KEY, TZ: 'Europe/Berlin' };
  mkdirSync(env.PATH);
  standIn();
});

/** Both managers record their calls, and then run `cases`, the arms of a `case` on their arguments. */
function standIn(cases = '') {
  const script = `#!/bin/sh\necho "$*" >>'${root}/calls'\ncase "$*" in ${cases} esac\n`;
  for (const name of ['systemctl', 'launchctl']) writeFileSync(join(env.PATH, name), script, { mode: 0o755 });
}

const calls = () => readFileSync(join(root, 'calls'), 'utf8').trimEnd().split('\n');
const homeNamed = (name) => findHome({ ...env, COPPICE_HOME: name && join(root, name) });
const autostartOf = (name, platform = 'linux') => new Autostart({ home: homeNamed(name), env }, platform);
const unitOf = ({ manager }) => readFileSync(manager.unitPath, 'utf8');

test('a systemd unit escapes specifiers, variables and quotes, and is enabled by its path', async () => {
  const autostart = autostartOf(ODD_NAME);
  await autostart.install();
  expect(unitOf(autostart).split('\n')).toEqual(
    expect.arrayContaining([
      String.raw`ExecStart="/bin/sh" "-c" "[ ! -f \"$$0\" ] || exec /bin/sh \"$$0\"" "${root}/my \"home\" 100%%h $$USER & <it's> \\/start-at-login.sh"`,
      'Environment="TZ=Europe/Berlin"',
      'Restart=on-failure',
      'WantedBy=default.target',
    ]),
  );
  expect(dirname(autostart.manager.unitPath)).toBe(join(env.HOME, '.config/systemd/user'));
  expect(calls().slice(1)).toEqual(['--user daemon-reload', `--user enable ${autostart.manager.unitPath}`]);
});

test('a launchd agent escapes markup, and is loaded if it must be', async () => {
  const autostart = autostartOf(ODD_NAME, 'darwin');
  const { manager } = autostart;
  const [domain, label] = [`gui/${userInfo().uid}`, basename(manager.unitPath, '.plist')];
  await autostart.install();
  expect(dirname(manager.unitPath)).toBe(join(env.HOME, 'Library/LaunchAgents'));
  expect(unitOf(autostart)).toContain(`<key>Label</key><string>${label}</string>`);
  expect(unitOf(autostart)).toContain(`100%h $USER &amp; &lt;it's&gt; \\/start-at-login.sh</string></array>`);
  await manager.start();
  standIn("'print '*) exit 113;;");
  await manager.start();
  expect(calls().filter((call) => !call.startsWith('print'))).toEqual([
    `enable ${domain}/${label}`,
    `kickstart ${domain}/${label}`,
    `bootstrap ${domain} ${manager.unitPath}`,
  ]);
});

describe.each(['linux', 'darwin'])('on %s', (platform) => {
  test('no key is written, and an uninstall leaves nothing, even if the manager is away', async () => {
    const autostart = autostartOf('home', platform);
    await autostart.install();
    await autostart.install();
    expect(unitOf(autostart) + readFileSync(loginScriptPath(homeNamed('home')), 'utf8')).not.toContain(KEY);
    expect(autostart.isInstalled).toBe(true);
    standIn('*) exit 1;;');
    expect([await autostart.uninstall(), await autostart.uninstall()]).toEqual([true, false]);
    expect(
      [dirname(autostart.manager.unitPath), join(root, 'home')].flatMap((dir) => readdirSync(dir)),
    ).toEqual([]);
  });

  test('each home has a unit of its own, by whatever link it is reached', async () => {
    const [usual, second] = [autostartOf(undefined, platform), autostartOf('second', platform)];
    await Promise.all([usual.install(), second.install()]);
    symlinkSync(join(root, 'second'), join(root, 'link'));
    expect(basename(usual.manager.unitPath)).toMatch(/^coppice\.\w+$/);
    expect(await autostartOf('link', platform).uninstall()).toBe(true);
    expect([usual.isInstalled, second.isInstalled]).toEqual([true, false]);
  });

  test("a unit that the user wrote isn't replaced or removed", async () => {
    const autostart = autostartOf(undefined, platform);
    mkdirSync(dirname(autostart.manager.unitPath), { recursive: true });
    writeFileSync(autostart.manager.unitPath, 'mine');
    await expect(autostart.install()).rejects.toThrow("won't replace it");
    expect([await autostart.uninstall(), unitOf(autostart)]).toEqual([false, 'mine']);
  });

  test.each([
    ['is missing', () => (env.PATH = root), /There is no \w+ctl on the PATH[^]*@reboot/],
    ["doesn't answer", () => standIn('*) echo No bus >&2; exit 1;;'), /No bus[^]*@reboot/],
    ['refuses the unit', () => standIn('*enable\\ *) echo Masked >&2; exit 1;;'), /enable .* failed: Masked/],
  ])('nothing is left if the manager %s', async (_name, breakManager, message) => {
    breakManager();
    const autostart = autostartOf('home', platform);
    await expect(autostart.install()).rejects.toThrow(message);
    expect([autostart.manager.unitPath, loginScriptPath(homeNamed('home'))].filter(existsSync)).toEqual([]);
  });

  test('a start that fails names the log', async () => {
    standIn("*is-active*) exit 3;; 'print '*) echo 'state = not running; last exit code = 1';;");
    await expect(autostartOf('home', platform).start()).rejects.toThrow(/didn't start.*gateway\.log/);
  });
});

test('a line break in a path is refused', async () => {
  await expect(autostartOf('a\nExecStartPre=b').install()).rejects.toThrow('control character');
});

test('the unit of a deleted home does nothing, and can still be removed', async () => {
  const autostart = autostartOf('home', 'darwin');
  await autostart.install();
  rmSync(join(root, 'home'), { recursive: true });
  const [, list] = /<array>(.*)<\/array>/.exec(unitOf(autostart));
  const [program, ...args] = [...list.matchAll(/<string>(.*?)<\/string>/g)].map(([, word]) => word);
  expect([spawnSync(program, args, { env }).status, existsSync(join(root, 'home'))]).toEqual([0, false]);
  expect(await autostartOf('home', 'darwin').uninstall()).toBe(true);
});
