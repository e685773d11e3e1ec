import { existsSync, realpathSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './root.mjs';

/** A plain global install from git links to npm's temporary clone, deletes the clone, and reports success. */
export function refuseDoomedLink() {
  const link = join(process.env.npm_config_global_prefix ?? '', 'lib/node_modules/coppice');
  const isLinked = existsSync(link) && realpathSync(link) === realpathSync(root);
  if (!isLinked || !root.includes('/_cacache/tmp/')) return;
  console.error('To install Coppice globally from git, run: npm install --global --install-links GIT_URL');
  process.exit(1);
}
