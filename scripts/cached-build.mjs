// The two halves of `nx build`. Nx replaces a cached output as a whole, which would pull chunks away from under a
// running gateway. So it caches the bundle in a folder of its own, and dist/ is updated from there.
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { bundle } from './steps/bundle.mjs';
import { publish } from './steps/publish.mjs';
import { root } from './steps/root.mjs';

const dir = join(root, '.cache/bundle');

if (process.argv[2] === 'bundle') {
  rmSync(dir, { recursive: true, force: true });
  mkdirSync(dir, { recursive: true });
  for (const [name, contents] of await bundle()) writeFileSync(join(dir, name), contents);
} else {
  publish(new Map(readdirSync(dir).map((name) => [name, readFileSync(join(dir, name))])), join(root, 'dist'));
}
