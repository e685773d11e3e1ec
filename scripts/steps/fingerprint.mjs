import { createHash } from 'node:crypto';
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { root } from './root.mjs';

function* describeFiles(path) {
  const stats = statSync(join(root, path), { throwIfNoEntry: false });
  if (!stats || /(\/node_modules|\.test\.ts)$/.test(path)) return;
  if (!stats.isDirectory()) return yield `${path} ${stats.size} ${stats.ctimeMs}`;
  for (const child of readdirSync(join(root, path))) yield* describeFiles(join(path, child));
}

/** Changes when a source file at or below one of the paths does. It reads none of them. */
export function fingerprint(paths) {
  return createHash('sha256')
    .update(paths.flatMap((path) => [...describeFiles(path)]).join('\n'))
    .digest('hex');
}
