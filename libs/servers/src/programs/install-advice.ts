import { existsSync, readFileSync } from 'node:fs';
import { type ServerName, SERVERS, type System } from './catalog';

const INSTALLERS: Record<System, { readonly title: string; readonly command: string }> = {
  debian: { title: 'Debian 12+, Ubuntu 24.04+', command: 'sudo apt-get install' },
  fedora: { title: 'Fedora', command: 'sudo dnf install' },
  arch: { title: 'Arch', command: 'sudo pacman -S' },
  macos: { title: 'macOS', command: 'brew install' },
};

export function thisSystem(): System | undefined {
  if (process.platform === 'darwin') return 'macos';
  return existsSync('/etc/os-release') ? systemOf(readFileSync('/etc/os-release', 'utf8')) : undefined;
}

export function systemOf(osRelease: string): System | undefined {
  const ids = (osRelease.match(/^ID(_LIKE)?=.*/gm) ?? []).flatMap((line) => line.split(/\W+/));
  return (['debian', 'fedora', 'arch'] as const).find((system) => ids.includes(system));
}

/** The command for this system, or all of them if it is none that we know. */
export function installAdvice(missing: readonly ServerName[], system: System | undefined): string {
  const needs = missing.map((name) => `${SERVERS[name].title} ${SERVERS[name].oldestVersion.join('.')}+`);
  const commandFor = (target: System): string =>
    [INSTALLERS[target].command, ...missing.map((name) => SERVERS[name].packages[target])].join(' ');
  const commands = system
    ? [commandFor(system)]
    : (Object.keys(INSTALLERS) as System[]).map((each) => `${commandFor(each)}  # ${INSTALLERS[each].title}`);
  return [
    `Coppice needs ${new Intl.ListFormat('en').format(needs)}, and could neither find nor install a copy. Run this, then try again:`,
    ...commands.map((command) => `  ${command}`),
  ].join('\n');
}
