import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  chownSync,
  closeSync,
  copyFileSync,
  existsSync,
  fchownSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readFileSync,
  realpathSync,
  rmSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ApprovalMode, ApprovalRule, ApprovalScope } from '@coppice/protocol';
import { findTool } from '@coppice/testing';
import { rgPath } from '@vscode/ripgrep';
import { buildSync } from 'esbuild';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { testFiles } from './files.suite';
import { testNetwork } from './network.suite';
import { testNewFiles } from './new-files.suite';
import { testProcesses } from './processes.suite';
import { Sandbox } from './sandbox';

const NOBODY = 65_534;
const isRoot = process.getuid() === 0;
const USERS = [
  ...(isRoot ? [{ name: 'root', uid: 0 }] : []),
  { name: 'an ordinary user', uid: isRoot ? NOBODY : process.getuid() },
];
const ONCE = { kind: { $case: 'approve', approve: ApprovalScope.ONCE } };
const FOR_SESSION = { kind: { $case: 'approve', approve: ApprovalScope.SESSION } };
const DENY = { kind: { $case: 'deny', deny: 'not that one' } };

const top = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-sandbox-')));
const bundle = join(top, 'host.cjs');

beforeAll(() => {
  chmodSync(top, 0o755);
  const entry = fileURLToPath(new URL('host-process.test-support.ts', import.meta.url));
  const external = ['@vscode/ripgrep', '@modelcontextprotocol/client'];
  const define = { 'import.meta.url': JSON.stringify(`file://${bundle}`) };
  buildSync({ entryPoints: [entry], outfile: bundle, bundle: true, platform: 'node', external, define });
  // Where there is a pipe named swap, this ripgrep has a job swap the folder d between its listing and its search.
  const ripgrep = join(top, 'node_modules/@vscode/ripgrep');
  mkdirSync(ripgrep, { recursive: true });
  copyFileSync(rgPath, join(ripgrep, 'real'));
  writeFileSync(join(ripgrep, 'index.js'), "exports.rgPath = __dirname + '/rg';");
  const swap = 'if [ -p swap -a "$2" != --files ]; then echo > swap; until [ -L d ]; do sleep 0.02; done; fi';
  writeFileSync(join(ripgrep, 'rg'), `#!/bin/sh\n${swap}\nexec ${ripgrep}/real "$@"`, { mode: 0o755 });
});
afterAll(() => rmSync(top, { recursive: true, force: true }));

describe.each(findTool('bwrap') ? USERS : [])('the sandbox, as $name', ({ uid }) => {
  const box = useSandbox(uid);
  describe('files', () => testFiles(box));
  describe('new guarded files', () => testNewFiles(box));
  describe('the network', () => testNetwork(box));
  describe('processes', () => testProcesses(box));
});

test('a host with no bubblewrap names the package', async () => {
  const problem = await new Sandbox({ PATH: top, HOME: top }).problem();
  expect(problem).toMatch(/bwrap isn't installed.*apt install bubblewrap/);
});

async function until(check) {
  while (!(await check())) await new Promise((resolve) => setTimeout(resolve, 20));
}

/** A toolbox in a process of this user's, and a new project for each test. They share a session, which saves a process each. */
function useSandbox(uid) {
  const user = uid === process.getuid() ? {} : { uid, gid: uid };
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const home = join(top, `home-${uid}`);
  /** For a test of the host's own logic, which is the same for root. */
  const testOnce = uid === 0 ? Object.assign(() => undefined, { each: () => () => undefined }) : test;
  const box = {
    cwd: '',
    asked: [],
    uid,
    home,
    PATH,
    ONCE,
    FOR_SESSION,
    until,
    testOnce,
  };
  let host;
  let lastId = 0;

  const startHost = (env = {}) =>
    fork(bundle, { ...user, cwd: '/', execArgv: [], env: { PATH, HOME: home, ...env } });
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      ...user,
      cwd: box.cwd,
      env: { PATH, HOME: home },
    });
  const text = (name) => readFileSync(join(box.cwd, name), 'utf8');
  const exists = (name) => existsSync(join(box.cwd, name));

  function makeFolder(path) {
    if (existsSync(path)) return;
    makeFolder(dirname(path));
    mkdirSync(path);
    if (user.uid) chownSync(path, uid, uid);
  }

  function put(files, folder = box.cwd) {
    for (const [name, content] of Object.entries(files)) {
      makeFolder(dirname(join(folder, name)));
      const fd = openSync(join(folder, name), 'w');
      if (user.uid) fchownSync(fd, uid, uid);
      writeFileSync(fd, content);
      closeSync(fd);
    }
  }

  function call(
    name,
    args,
    { allow = [], deny = [], env = {}, answers = [], onOutput, through = host, ...rest } = {},
  ) {
    const id = ++lastId;
    const scope = {
      sessionId: 'session',
      runId: 'run',
      cwd: box.cwd,
      env: { PATH, HOME: home, ...env },
      secrets: [],
      policy: {
        mode: ApprovalMode.SANDBOX,
        allow: allow.map(ApprovalRule.create),
        deny: deny.map(ApprovalRule.create),
      },
      sandboxWritable: [],
      ownPaths: [join(home, '.coppice')],
      seenFiles: [],
      mcp: { tools: [] },
      ...rest,
    };
    return new Promise((resolve) => {
      through.send({ id, name, args, scope });
      through.on('message', async function listen(message) {
        if (message.id !== id) return;
        if (message.output) onOutput?.(message.output, () => through.send({ id, stop: true }));
        if (message.question) {
          box.asked.push(message.question);
          through.send({ id, answer: await (answers.shift() ?? DENY) });
        }
        if (!message.result) return;
        through.off('message', listen);
        resolve(message.result);
      });
    });
  }
  /** A command that never ran would seem to be well contained. */
  async function bash(command, options) {
    const result = await call('bash', { command }, options);
    expect(result.text).not.toMatch(/The sandbox (couldn't start|doesn't work)/);
    return result.text;
  }

  async function startJob(command, options) {
    const started = await call('bash', { command, background: true }, options);
    const id = /job-\w+/.exec(started.text)[0];
    let output = '';
    const waitFor = async (pattern) => {
      await until(async () =>
        pattern.test((output += (await call('job', { action: 'read', id }, options)).text)),
      );
      return output;
    };
    return { waitFor, stop: () => call('job', { action: 'stop', id }, options) };
  }

  beforeAll(() => {
    put(
      {
        '.coppice/token': 'the token',
        '.coppice/profiles/default/skills/tidy/run.sh': 'echo tidied',
        'notes.txt': 'a note',
      },
      home,
    );
    host = startHost();
  });
  afterAll(async () => {
    host.disconnect();
    await once(host, 'exit');
  });
  beforeEach(() => {
    box.cwd = join(home, `project-${++lastId}`);
    box.asked = [];
    makeFolder(box.cwd);
  });

  return Object.assign(box, { bash, call, exists, git, put, startHost, startJob, text });
}
