import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';

const SCRIPT = fileURLToPath(new URL('../../scripts/check-circles.mjs', import.meta.url));

test('lint finds a circle however it is closed, and takes no text for an import', () => {
  const root = makeTempDir();
  const closers = {
    lazy: "export const load = () => import('./main');",
    reexport: "export * from './main';",
    text: "export const text = `import './main'`;",
    type: "export type Main = typeof import('./main');",
  };
  for (const [name, source] of Object.entries(closers)) writeFileSync(join(root, `${name}.ts`), source);
  const imports = Object.keys(closers).map((name) => `import './${name}';`);
  writeFileSync(join(root, 'main.ts'), imports.join('\n'));

  const { status, stderr } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  expect(status).toBe(1);
  expect(stderr.match(/(?<=circle: ).*/g)).toEqual([
    'lazy.ts > main.ts > lazy.ts',
    'main.ts > reexport.ts > main.ts',
    'main.ts > type.ts > main.ts',
  ]);
});
