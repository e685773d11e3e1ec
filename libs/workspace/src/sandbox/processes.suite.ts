import { mkdirSync, readdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { findTool } from '@coppice/testing';
import { expect, test } from 'vitest';

const KEYCTL = { x64: 250, arm64: 219 };

function processesWith(marker) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(marker);
    } catch {
      return false;
    }
  });
}

/** How commands start and end. */
export function testProcesses(box) {
  const { bash, call, exists, put, startHost, startJob, testOnce, text, uid, until } = box;

  test('a command is told to end first, and what it leaves is ended', async () => {
    const stopped = await bash("trap 'echo cleaned up; exit' TERM; sleep 600 & echo up; wait", {
      onOutput: (_, stop) => stop(),
    });
    expect(stopped).toBe('up\ncleaned up\n[Stopped.]');
    const marker = `600.${process.pid}${uid}`;
    expect(await bash(`setsid sleep ${marker} >/dev/null 2>&1 & exit 3`)).toMatch(
      /Exit code 3[^]*left running were ended/,
    );
    expect(processesWith(marker)).toEqual([]);
  });

  test('kill -9 of the host leaves no process, and nothing in the project', async () => {
    // In a new folder, they would otherwise be moved when the command ends.
    put({
      '.npmrc': 'mine',
      'make.sh': 'mkdir new; echo x | tee new/.envrc > new/a.lock; ln -s .. new/.vscode; chmod 500 new',
    });
    const through = startHost();
    const deny = [{ toolName: 'write', path: join(box.cwd, '**/*.lock') }];
    const marker = `601.${process.pid}${uid}`;
    await (await startJob(`echo up; env -i setsid sleep ${marker}`, { through })).waitFor(/up/);
    const command = `trap '' TERM HUP; (setsid sleep ${marker} &); sh make.sh; echo up; sleep ${marker}`;
    await new Promise((onOutput) => void bash(command, { through, deny, onOutput }));
    const children = readFileSync(`/proc/${through.pid}/task/${through.pid}/children`, 'utf8')
      .trim()
      .split(' ');
    expect(exists('new/.envrc')).toBe(true);
    // The trial's network may not have ended yet.
    expect(children.length).toBeGreaterThanOrEqual(3);
    through.kill('SIGKILL');
    const isAlive = (pid) => processesWith('bwrap').includes(pid);
    await until(() => processesWith(marker).length === 0 && !children.some(isAlive));
    expect([readdirSync(box.cwd, { recursive: true }).sort(), text('.npmrc')]).toEqual([
      ['.npmrc', 'make.sh', 'new'],
      'mine',
    ]);
  });

  testOnce('the system calls that reach past a namespace are refused', async ({ skip }) => {
    skip(!(process.arch in KEYCTL));
    // Each only asks the kernel for something of the command's own: a socket, a ring, a key's id, and a key press on a pipe.
    const script = `for (sub { socket S, 40, 1, 0 }, sub { syscall(425, 0, 0) >= 0 }, sub { syscall(${KEYCTL[process.arch]}, 0, -1, 0) >= 0 },
      sub { ioctl STDOUT, 0x5412, $key = "x" }, sub { socket S, 2, 1, 0 }) { print $_->() ? "allowed" : grep $!{$_}, keys %! }`;
    expect(await bash(`perl -le '${script}'`)).toBe('EAFNOSUPPORT\nENOSYS\nENOSYS\nEPERM\nallowed\n');
  });

  testOnce('unsandboxed asks with its reason, unless a rule allows the command', async () => {
    const args = { command: 'touch ../outside', unsandboxed: true, reason: 'It belongs there' };
    expect((await call('bash', args)).text).toBe('Not approved.');
    expect(box.asked[0].reason).toMatch(/outside the sandbox.*It belongs there/);
    const allow = [{ toolName: 'bash', commandPrefix: 'touch' }];
    expect((await call('bash', { command: args.command }, { allow })).outsideSandbox).toBe(false);
    expect(exists('../outside')).toBe(false);
    expect((await call('bash', args, { allow })).outsideSandbox).toBe(true);
    expect([exists('../outside'), box.asked.length]).toEqual([true, 1]);
  });

  testOnce.each([
    ['is missing', undefined, /bwrap isn't installed.*apt install bubblewrap/],
    [
      'confines nothing',
      'while [ "${1##*/}" != node ] && [ "${1##*/}" != bash ]; do shift; done; cd /; PATH=/usr/bin:/bin exec "$@"',
      /doesn't work on this machine/,
    ],
  ])('where bubblewrap %s, no command runs', async (_, script, message) => {
    const bin = join(box.cwd, 'bin');
    mkdirSync(bin);
    for (const name of ['nsenter', 'bash']) symlinkSync(findTool(name), join(bin, name));
    if (script) writeFileSync(join(bin, 'bwrap'), `#!/bin/sh\n${script}`, { mode: 0o755 });
    const through = startHost({ PATH: bin });
    expect((await call('bash', { command: 'touch ran' }, { through })).text).toMatch(message);
    expect([exists('ran'), through.signalCode]).toEqual([false, null]);
    through.disconnect();
  });
}
