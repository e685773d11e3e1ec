import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, test } from 'vitest';

test('tests have a temporary home', () => {
  expect(homedir()).toBe(join(tmpdir(), 'home'));
});

test("a run clears its user's keys and settings, and leaves no folder behind", () => {
  const names = [
    'OPENAI_API_KEY',
    'ANTHROPIC_BASE_URL',
    'GROQ_API_KEY',
    'https_proxy',
    'HTTP_PROXY',
    'COPPICE_GATEWAY',
    'OTEL_EXPORTER_OTLP_ENDPOINT',
    'PGHOST',
  ];
  const script = `import { beginTestRun } from '@coppice/testing/test-run';
    const end = await beginTestRun();
    console.log(JSON.stringify(process.env));
    await end();`;
  const output = execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '-e', script], {
    env: { ...process.env, ...Object.fromEntries([...names, 'LANGUAGE'].map((name) => [name, 'theirs'])) },
  });
  const env = JSON.parse(output);
  expect(Object.keys(env).filter((name) => env[name] === 'theirs')).toEqual(['LANGUAGE']);
  expect(existsSync(env.HOME)).toBe(false);
});
