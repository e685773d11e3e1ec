import { spawnSync } from 'node:child_process';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { makeTempDir } from '@coppice/testing';
import { expect, test } from 'vitest';

const SCRIPT = fileURLToPath(new URL('../../scripts/check-imports.mjs', import.meta.url));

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

test("lint holds each package to what its tag may import, and lets only tests import the tests' library", () => {
  const root = makeTempDir();
  const packages = {
    app: ['app', { 'main.ts': ['@x/lib/part', '@x/service', '../lib/main', '@x/app'] }],
    lib: ['lib', { 'main.ts': ['@x/other'], 'main.test.ts': ['@x/testing'] }],
    other: ['lib', { 'main.ts': ['@x/lib'] }],
    service: ['service', { 'main.ts': ['@x/testing'] }],
    testing: ['lib:testing', { 'main.ts': ['@x/lib'] }],
    untagged: [undefined, { 'main.ts': ['@x/lib'] }],
  };
  for (const [name, [tag, files]] of Object.entries(packages)) {
    mkdirSync(join(root, name));
    writeFileSync(
      join(root, name, 'package.json'),
      JSON.stringify({ name: `@x/${name}`, nx: { tags: [tag] } }),
    );
    for (const [file, imports] of Object.entries(files))
      writeFileSync(join(root, name, file), imports.map((specifier) => `import '${specifier}';`).join('\n'));
  }

  const { status, stderr } = spawnSync(process.execPath, [SCRIPT, root], { encoding: 'utf8' });
  expect(status).toBe(1);
  expect(stderr.match(/^.*?(?=\. |$)/gm).filter(Boolean)).toEqual([
    'app/main.ts imports @x/service',
    'app/main.ts imports ../lib/main',
    'app/main.ts imports @x/app',
    'service/main.ts imports @x/testing',
    'untagged/main.ts imports @x/lib',
    'These packages import each other in a circle: @x/lib > @x/other > @x/lib',
  ]);
});
