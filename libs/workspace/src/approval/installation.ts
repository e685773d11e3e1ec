// The code that Coppice runs from. Whoever can change it can run a program outside the sandbox.
import { existsSync, realpathSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { coppiceScript } from '@coppice/profile/gateway-record';
import { isWithin } from '@coppice/tools';

/** The packages that the build leaves out of dist/. Each has a scope, in which ripgrep has its program too. */
const UNBUNDLED = ['@electric-sql/pglite', '@vscode/ripgrep'];

/** After symlinks. */
export interface Installation {
  /** The package or the checkout. */
  readonly root: string;
  readonly node: string;
  /** The folders of the packages that it loads, which may be outside the root. */
  readonly packages: readonly string[];
}

let running: Installation | undefined;

export function runningInstallation(): Installation {
  if (running) return running;
  const script = realpathSync(coppiceScript());
  const packages = UNBUNDLED.flatMap((name) => {
    const places = (createRequire(script).resolve.paths(name) ?? []).map((folder) => join(folder, name));
    const found = places.find((place) => existsSync(place));
    if (found === undefined) return [];
    // pnpm links a package into place, and keeps what that depends on beside the link's target.
    const real = realpathSync(found);
    return [realpathSync(dirname(found)), real.endsWith(name) ? dirname(real) : real];
  });
  return (running = { root: join(script, '../..'), node: realpathSync(process.execPath), packages });
}

/** The parts of the installation that lie in the folders that a session may change. None is inside another. */
export function programPathsIn(
  writable: readonly string[],
  { root, node, packages }: Installation,
  searchPath: string,
): string[] {
  // A symlink can't be locked, so the folders are that hold the command's link and the one that `npm link` makes.
  const launchers = searchPath
    .split(':')
    .filter((folder) => isAbsolute(folder) && existsSync(join(folder, 'coppice')))
    .flatMap((folder) => [folder, join(folder, '../lib/node_modules')]);
  const nodeFolders = basename(dirname(node)) === 'bin' ? [dirname(node), join(node, '../../lib')] : [];
  // Whoever works in one of these, as in Coppice's own checkout, means to change it. Then only what runs is kept.
  const whole = existing([root, ...nodeFolders, ...launchers]).filter(
    (folder) => !writable.some((each) => isWithin(folder, each)),
  );
  const paths = [...whole, ...existing([join(root, 'bin'), join(root, 'dist'), ...packages, node])];
  const reachable = [...new Set(paths)].filter((path) => writable.some((each) => isWithin(each, path)));
  return reachable.filter((path) => !reachable.some((other) => other !== path && isWithin(other, path)));
}

function existing(paths: readonly string[]): string[] {
  return paths.filter((path) => existsSync(path)).map((path) => realpathSync.native(path));
}
