import { once } from 'node:events';
import { createReadStream, writeFileSync } from 'node:fs';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { launchGit } from './launch-git';

const EVERY_BYTE = Buffer.from(Array.from({ length: 256 }, (_, byte) => byte));

/** Runs a script in the place of git. */
function withFakeGit(script) {
  const dir = makeTempDir();
  writeFileSync(join(dir, 'git'), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
  return ({ args = [], env, input, signal } = {}) =>
    launchGit({ args, env: { PATH: `${dir}:/usr/bin:/bin`, ...env }, input, signal });
}

test('arguments and variables stay text, and last for one call', async () => {
  const run = withFakeGit(`printf '%s\\0' "$@" "\${GIT_NOTE-unset}" "\${NOTE-unset}"`);
  const printed = async (launch) =>
    String((await run(launch)).stdout)
      .split('\0')
      .slice(0, -1);
  const words = ['', "it's", '$(exit) `exit` "$HOME" * \\', "'; exit; }\n", '-n', 'ünï\u0081 ✓'];
  for (const word of words) {
    const env = { GIT_NOTE: word, NOTE: word, 'GIT_A B': word, UID: '1' };
    expect(await printed({ args: words, env })).toEqual([...words, word, word]);
  }
  expect(await printed({ env: { GIT_NOTE: 'once' } })).toEqual(['once', 'unset']);
  expect(await printed({ env: { GIT_NOTE: undefined } })).toEqual(['unset', 'unset']);
  await expect(run({ args: ['a\0b'] })).rejects.toThrow('null bytes');
});

test('input and output of any bytes and size pass whole, side by side', async () => {
  const run = withFakeGit('cat; printf "$1" >&2; exit $1');
  const inputs = [0, 1, 60, 2000].map((count) => Buffer.concat(Array(count).fill(EVERY_BYTE)));
  await Promise.all(
    [...inputs, '-%s\\0\n', undefined].map(async (input, exitCode) => {
      const { stdout, ...rest } = await run({ args: [`${exitCode}`], input });
      expect([stdout.equals(Buffer.from(input ?? '')), rest]).toEqual([
        true,
        { exitCode, stderr: `${exitCode}` },
      ]);
    }),
  );
});

test('input that git leaves unread, and long output, reach no later call', async () => {
  const run = withFakeGit('head -c $1 /dev/zero');
  for (const bytes of [3_000_000, 0, 1])
    expect((await run({ args: [`${bytes}`], input: 'exit\n' })).stdout.length).toBe(bytes);
});

test('a stop ends git, and the next call works', async () => {
  const alive = join(makeTempDir(), 'alive');
  execFileSync('mkfifo', [alive]);
  const run = withFakeGit('[ -z "$1" ] || exec sleep 600 >"$1"');
  const stop = new AbortController();
  const stopped = expect(run({ args: [alive], signal: stop.signal })).rejects.toThrow(/aborted/);
  const pipe = createReadStream(alive);
  await once(pipe, 'open');
  stop.abort();
  await Promise.all([stopped, once(pipe.resume(), 'end')]);
  expect((await run()).exitCode).toBe(0);
});

test.runIf(process.platform === 'linux')('calls share a shell, and its death fails only one', async () => {
  const run = withFakeGit('[ -z "$1" ] || kill -9 "$1"; printf $PPID');
  const shell = String((await run()).stdout);
  expect(shell).not.toBe(String(process.pid));
  expect(String((await run()).stdout)).toBe(shell);
  await expect(run({ args: [shell] })).rejects.toThrow("A shell of Coppice's own has ended");
  expect((await run()).exitCode).toBe(0);
});

test.each([undefined, Buffer.alloc(100_000)])('a missing git is named', async (input) => {
  await expect(withFakeGit('')({ env: { PATH: makeTempDir() }, input })).rejects.toThrow(
    "git isn't installed on the workspace host",
  );
});
