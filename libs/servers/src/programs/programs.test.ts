import { chmodSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { makeTempDir } from '@coppice/testing/servers';
import { expect, test } from 'vitest';
import { privatePrograms } from './find-program';
import { installAdvice, systemOf } from './install-advice';

test.each([
  ['nats-server: v2.9.10', 2],
  ['nats-server: v2.10.0-RC.1', 2],
  ['nats-server: v3.0.0', 3],
  ['nats-server: v2.8.4', undefined],
  ['no version', undefined],
])('a program that says "%s" counts as major %s', async (banner, major) => {
  const root = makeTempDir();
  mkdirSync(join(root, 'bin'));
  writeFileSync(join(root, 'bin/nats-server'), `#!/bin/sh\necho '${banner}'\n`);
  chmodSync(join(root, 'bin/nats-server'), 0o755);
  expect((await privatePrograms('nats', root).next()).value?.major).toBe(major);
});

test('a server has a locale, without which Postgres refuses to start on macOS', async () => {
  const root = makeTempDir();
  mkdirSync(join(root, 'bin'));
  writeFileSync(join(root, 'bin/nats-server'), '#!/bin/sh\necho v2.10.0\n', { mode: 0o755 });
  expect((await privatePrograms('nats', root).next()).value.env.LC_ALL).toBe('C');
});

test.each([
  ['ID=ubuntu\nID_LIKE=debian\n', 'sudo apt-get install postgresql nats-server'],
  ['ID="rocky"\nID_LIKE="rhel centos fedora"\n', 'sudo dnf install postgresql-server nats-server'],
  ['NAME="Arch Linux"\nID=arch\n', 'sudo pacman -S postgresql nats-server'],
  ['ID=nixos\nVARIANT_ID=debian\n', 'brew install postgresql@17 nats-server  # macOS'],
])('the advice for %j ends with its command', (osRelease, command) => {
  const lines = installAdvice(['postgres', 'nats'], systemOf(osRelease)).split('\n');
  expect(lines[0]).toContain('Postgres 15.0+ and NATS 2.9+');
  expect(lines.at(-1).trim()).toBe(command);
});
