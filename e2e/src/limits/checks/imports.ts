import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { filled, PROSE, type Trial } from '../trial';

export async function checkImports(trial: Trial): Promise<void> {
  const numbers = (count: number): number[] => Array.from({ length: count }, (_, index) => index + 1);
  const mentions = (count: number): string =>
    numbers(count)
      .map((number) => `@${number}.md`)
      .join('\n');

  /** One file more than `fitting` is imported. Only that one is left out, with a warning that names the limit. */
  async function check(
    fitting: number,
    limit: string,
    first: string,
    textOf: (number: number) => string,
  ): Promise<void> {
    const cwd = trial.newDirectory();
    writeFileSync(join(cwd, 'AGENTS.md'), first);
    for (const number of numbers(fitting + 1))
      writeFileSync(join(cwd, `${number}.md`), `Rule ${String(number).padStart(2, '0')}. ${textOf(number)}`);
    const { exitCode, stderr } = await trial.run(['chat', 'Go'], '', cwd);
    assert.equal(exitCode, 0, stderr);
    assert.ok(stderr.includes(limit), `No warning names ${limit}: ${stderr.slice(0, 1000)}`);
    assert.equal(JSON.stringify(trial.model.lastRequest?.body).match(/Rule \d\d\./g)?.length, fitting);
  }

  await check(50, '50 imports', mentions(51), () => '');
  await check(5, '5 deep', mentions(1), (number) => `@${number + 1}.md`);
  await check(4, '128 KB', mentions(5), () => filled(PROSE, 32 * 1024 - 'Rule 01. '.length));
}
