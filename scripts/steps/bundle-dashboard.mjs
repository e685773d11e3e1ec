import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { fingerprint } from './fingerprint.mjs';
import { root } from './root.mjs';

const app = join(root, 'apps/dashboard');
const cache = join(root, '.cache/dashboard');

/** The dashboard's files, as names and contents. Vite runs only if the app or a library of its has changed. */
export async function bundleDashboard() {
  const { dependencies } = JSON.parse(readFileSync(join(app, 'package.json'), 'utf8'));
  const libs = Object.keys(dependencies).flatMap((name) => /^@coppice\/(.+)/.exec(name)?.[1] ?? []);
  const stamp = fingerprint(['apps/dashboard', 'package-lock.json', ...libs.map((name) => `libs/${name}`)]);
  const dir = join(cache, stamp);
  if (!existsSync(dir)) await buildInto(dir, stamp);
  return readdirSync(dir).map((name) => [name, readFileSync(join(dir, name))]);
}

async function buildInto(dir, stamp) {
  mkdirSync(cache, { recursive: true });
  for (const name of readdirSync(cache).filter((name) => !name.startsWith(stamp)))
    rmSync(join(cache, name), { recursive: true, force: true });
  const draft = `${dir}.${process.pid}`;
  const vite = join(createRequire(join(app, 'package.json')).resolve('vite/package.json'), '../bin/vite.js');
  // In a process of its own, since Vite sets NODE_ENV, which the agent's commands would inherit.
  await promisify(execFile)(process.execPath, [vite, 'build', '--configLoader=native', '--outDir', draft], {
    cwd: app,
    env: { ...process.env, NODE_ENV: 'production' },
  });
  // Another build may have come first.
  if (existsSync(dir)) rmSync(draft, { recursive: true });
  else renameSync(draft, dir);
}
