import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';

/** A repository with instructions and a failing test. */
export function makeRepository(dir: string): string {
  writeFileSync(join(dir, 'sum.js'), 'exports.sum = (a, b) => a - b;\r\n');
  writeFileSync(
    join(dir, 'sum.test.js'),
    "require('assert').equal(require('./sum').sum(2, 3), 5);\nconsole.log('sum is right');\n",
  );
  writeFileSync(join(dir, 'AGENTS.md'), '\uFEFFTest with `node sum.test.js`.\r\n');
  execFileSync('git', ['init', '--quiet'], { cwd: dir });
  return dir;
}
