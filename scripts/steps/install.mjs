import { spawnSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './root.mjs';

const packagesIn = (lockfile) => JSON.parse(readFileSync(join(root, lockfile), 'utf8')).packages;

function isInstalled() {
  if (!existsSync(join(root, 'node_modules/.package-lock.json'))) return false;
  const installed = packagesIn('node_modules/.package-lock.json');
  return Object.entries(packagesIn('package-lock.json')).every(
    ([path, { version, optional }]) =>
      optional ||
      !path.includes('node_modules/') ||
      (path in installed && installed[path].version === version),
  );
}

/** Installs the packages of the lockfile, unless they are there. */
export function ensureInstalled() {
  if (isInstalled()) return;
  console.error('Installing packages.');
  const args = [
    // Unlike `npm ci`, this doesn't pull node_modules away from under a running gateway.
    ...['install', '--no-save', '--include=dev', '--ignore-scripts', '--no-audit', '--no-fund'],
    // Some packages that the build bundles declare a newer Node than they need, and npm would warn of each.
    '--loglevel=error',
    // A global install from git, and a dry run of `npm pack`, pass their settings down to this npm.
    ...['--global=false', '--location=project', '--prefix=.', '--install-links=false', '--dry-run=false'],
  ];
  // npm's cache spares it hundreds of requests, but may not know of a new version.
  if (spawnSync('npm', [...args, '--prefer-offline'], { cwd: root, stdio: 'ignore' }).status === 0) return;
  const { status, error } = spawnSync('npm', args, { cwd: root, stdio: ['ignore', 2, 2] });
  if (status === 0) return;
  console.error(`The packages couldn't be installed: ${error?.message ?? 'see what npm says above'}.`);
  process.exit(1);
}
