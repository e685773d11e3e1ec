import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import '../../bin/check-node.js';
import { fingerprint } from './fingerprint.mjs';
import { ensureInstalled } from './install.mjs';
import { publish, publishedFiles } from './publish.mjs';
import { root } from './root.mjs';

const SOURCES = ['apps', 'deploy', 'libs', 'services', 'scripts/steps', 'package-lock.json', 'tsconfig.json'];
export const dist = join(root, 'dist');
const stampFile = join(dist, '.sources');

function isCurrent(stamp) {
  if (!existsSync(stampFile) || readFileSync(stampFile, 'utf8') !== stamp) return false;
  return publishedFiles(dist).every((name) => existsSync(join(dist, name)));
}

export const isBuilt = () => isCurrent(fingerprint(SOURCES));

/** Installs and builds, each only if it is needed. It prints nothing on stdout. */
export async function ensureBuilt() {
  ensureInstalled();
  const stamp = fingerprint(SOURCES);
  if (isCurrent(stamp)) return;

  console.error('Building.');
  // Imported only now, since esbuild may just have been installed.
  const { bundle } = await import('./bundle.mjs');
  try {
    publish(await bundle(), dist);
  } catch (error) {
    // esbuild has printed its own errors.
    if (!error.errors) throw error;
    process.exit(1);
  }
  writeFileSync(stampFile, stamp);
}
