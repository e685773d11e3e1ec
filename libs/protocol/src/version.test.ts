import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { VERSION } from './version';

const read = (name) => readFileSync(new URL(`../../../${name}`, import.meta.url), 'utf8');

test("the package, its lock file and the changelog's first heading have the version that Coppice reports", () => {
  expect([
    JSON.parse(read('package.json')).version,
    JSON.parse(read('package-lock.json')).version,
    /^## (\S+)/m.exec(read('CHANGELOG.md'))[1],
  ]).toEqual([VERSION, VERSION, VERSION]);
});
