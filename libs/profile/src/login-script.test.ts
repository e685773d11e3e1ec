import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { gatewayLogPath, HEAP_FLAGS, readStopNote, STARTER_VARIABLE } from './gateway-record';
import { findHome } from './home';
import { isStartedAtLogin, loginScriptPath, refreshLoginScript, writeLoginScript } from './login-script';

let root, home, old, moved;
beforeEach(() => {
  root = mkdtempSync(join(tmpdir(), 'coppice-login-'));
  home = findHome({ COPPICE_HOME: join(root, `it's 100% "$HOME" \`x\` \\`) });
  [old, moved] = [join(root, "old $1's"), join(root, 'new place')];
  for (const dir of [home.dataDir, old, moved]) mkdirSync(dir);
  // A login shell that prints a greeting with no line end, and has only the moved programs.
  writeProgram(join(root, 'shell'), `printf Welcome; PATH='${moved}'; eval "$3"`);
  writeLoginScript(home, { node: join(old, 'node'), coppice: join(old, 'coppice.js') });
});
afterEach(() => rmSync(root, { recursive: true }));

const writeProgram = (path, body = `printf '%s\\n' "$COPPICE_HOME" "$${STARTER_VARIABLE}" "$0" "$@"`) =>
  writeFileSync(path, `#!/bin/sh\n${body}\n`, { mode: 0o755 });

/** Returns the lines of the log. */
function logIn() {
  execFileSync('/bin/sh', [loginScriptPath(home)], {
    env: { PATH: '/usr/bin:/bin', SHELL: join(root, 'shell') },
  });
  return readFileSync(gatewayLogPath(home), 'utf8').trimEnd().split('\n');
}

test('it starts the recorded programs in the home, whatever the paths hold, with a private log', () => {
  for (const dir of [old, moved]) writeProgram(join(dir, 'node'));
  writeProgram(join(old, 'coppice.js'));
  const [dataDir, starter, node, ...args] = logIn();
  expect([dataDir, node]).toEqual([home.dataDir, join(old, 'node')]);
  expect(args).toEqual([...HEAP_FLAGS, join(old, 'coppice.js'), 'serve', 'embedded']);
  expect(isStartedAtLogin({ [STARTER_VARIABLE]: starter })).toBe(true);
  expect(statSync(gatewayLogPath(home)).mode & 0o777).toBe(0o600);
});

test("once Node has moved, it takes the login shell's", () => {
  writeProgram(join(moved, 'node'));
  writeProgram(join(old, 'coppice.js'));
  expect(logIn().slice(2, -2)).toEqual([join(moved, 'node'), ...HEAP_FLAGS, join(old, 'coppice.js')]);
});

test("once Coppice has moved too, it takes the login shell's", () => {
  for (const name of ['node', 'coppice']) writeProgram(join(moved, name));
  expect(logIn().slice(2)).toEqual([join(moved, 'coppice'), 'serve', 'embedded']);
});

test('with nothing to start, it exits cleanly and leaves a note for the next command', () => {
  expect(logIn()).toEqual([readStopNote(home)]);
  expect(readStopNote(home)).toContain(`didn't start at login, since ${join(old, 'node')}`);
});

test('a refresh records this Node, and makes no script in a home that has none', () => {
  refreshLoginScript(home);
  expect(readFileSync(loginScriptPath(home), 'utf8')).toContain(`node='${process.execPath}'`);
  rmSync(loginScriptPath(home));
  refreshLoginScript(home);
  expect(existsSync(loginScriptPath(home))).toBe(false);
});
