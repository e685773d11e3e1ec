import { rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { type Environment, xdgHome } from '@coppice/profile/home';
import { runManager, type ServiceManager, type UnitSpec } from './service-manager';

export function systemd(name: string, env: Environment): ServiceManager {
  const unit = `${name}.service`;
  const folder = join(dirname(xdgHome(env).configDir), 'systemd', 'user');
  const unitPath = join(folder, unit);
  const systemctl = (...args: string[]): Promise<string> => runManager(env, 'systemctl', '--user', ...args);
  return {
    name: 'systemd',
    unitPath,
    advice: 'To have it start at boot and outlast a logout, run: loginctl enable-linger',
    unitText,
    check: () => systemctl('show', '--property=Version'),
    async enable() {
      await systemctl('daemon-reload');
      // By its path, since the manager may not have this shell's XDG_CONFIG_HOME.
      await systemctl('enable', unitPath);
    },
    async start() {
      // After too many crashes in a row, systemd would refuse the start.
      await systemctl('reset-failed', unit).catch(() => undefined);
      await systemctl('start', unit);
    },
    hasFailed: () =>
      systemctl('is-active', unit).then(
        () => false,
        () => true,
      ),
    stop: () => systemctl('stop', unit),
    async remove() {
      await systemctl('disable', unit).catch(() => undefined);
      await rm(join(folder, 'default.target.wants', unit), { force: true });
      await rm(unitPath, { force: true });
      await systemctl('daemon-reload').catch(() => undefined);
    },
  };
}

function unitText({ description, argv, variables, mark, stopTimeoutSeconds }: UnitSpec): string {
  // `$` is special only in a command.
  const command = argv.map((word) => quoted(word.split('$').join('$$'))).join(' ');
  const environment = Object.entries(variables).map(
    ([key, value]) => `Environment=${quoted(`${key}=${value}`)}\n`,
  );
  return `# ${mark}
[Unit]
Description=${description.replaceAll('%', '%%')}
StartLimitIntervalSec=300
StartLimitBurst=10

[Service]
ExecStart=${command}
${environment.join('')}Restart=on-failure
RestartSec=5
# The gateway ends its own commands, and first lets them finish for a moment.
KillMode=mixed
TimeoutStopSec=${stopTimeoutSeconds}
# A command that runs out of memory mustn't take the gateway with it.
OOMPolicy=continue

[Install]
WantedBy=default.target
`;
}

function quoted(word: string): string {
  return `"${word.replace(/["\\]/g, '\\$&').replaceAll('%', '%%')}"`;
}
