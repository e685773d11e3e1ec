import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import {
  chmodSync,
  existsSync,
  mkdirSync,
  mkdtempSync,
  readdirSync,
  readFileSync,
  realpathSync,
  renameSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { ApprovalMode, ApprovalRule, ApprovalScope, ToolStatus } from '@coppice/protocol';
import { findTool } from '@coppice/testing';
import { buildSync } from 'esbuild';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';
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
const SERVER = `node -e "require('http').createServer((_, r) => r.end('from the job')).listen(+process.argv[1], () => console.log('up'))"`;

const top = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-sandbox-')));
const bundle = join(top, 'host.cjs');

beforeAll(() => {
  chmodSync(top, 0o755);
  const entry = fileURLToPath(new URL('host-process.test-support.ts', import.meta.url));
  const external = ['@vscode/ripgrep', '@modelcontextprotocol/client'];
  const define = { 'import.meta.url': JSON.stringify(`file://${bundle}`) };
  buildSync({ entryPoints: [entry], outfile: bundle, bundle: true, platform: 'node', external, define });
});
afterAll(() => rmSync(top, { recursive: true, force: true }));

async function until(check) {
  while (!(await check())) await new Promise((resolve) => setTimeout(resolve, 20));
}

function processesWith(marker) {
  return readdirSync('/proc').filter((pid) => {
    try {
      return readFileSync(`/proc/${pid}/cmdline`, 'utf8').includes(marker);
    } catch {
      return false;
    }
  });
}

describe.each(findTool('bwrap') ? USERS : [])('the sandbox, as $name', ({ uid }) => {
  const user = uid === process.getuid() ? {} : { uid, gid: uid };
  const PATH = `${dirname(process.execPath)}:/usr/bin:/bin`;
  const home = join(top, `home-${uid}`);
  const servers = [];
  let host, cwd, session, asked;
  let lastId = 0;

  const own = () => user.uid && execFileSync('chown', ['-hR', `${uid}:${uid}`, home]);
  const startHost = (env = {}) =>
    fork(bundle, { ...user, cwd: '/', execArgv: [], env: { PATH, HOME: home, ...env } });
  const git = (...args) =>
    execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
      ...user,
      cwd,
      env: { PATH, HOME: home },
    });
  const text = (name) => readFileSync(join(cwd, name), 'utf8');
  const exists = (name) => existsSync(join(cwd, name));

  function put(files, folder = cwd) {
    for (const [name, content] of Object.entries(files)) {
      mkdirSync(dirname(join(folder, name)), { recursive: true });
      writeFileSync(join(folder, name), content);
    }
    own();
  }

  function call(
    name,
    args,
    { allow = [], deny = [], env = {}, answers = [], onOutput, through = host, ...rest } = {},
  ) {
    const id = ++lastId;
    const scope = {
      sessionId: session,
      runId: 'run',
      cwd,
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
          asked.push(message.question);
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

  async function listen(server, ...where) {
    servers.push(server);
    await once(server.listen(...(where.length > 0 ? where : [0, '127.0.0.1'])), 'listening');
    return server.address().port;
  }

  /** Stands for the user's own proxy, and so for all that is beyond the machine. */
  async function fakeProxy() {
    const seen = [];
    const sitePort = await listen(createServer((_, response) => response.end('through a tunnel')));
    const proxy = createServer((request, response) => {
      seen.push([request.url, request.headers['proxy-authorization']]);
      response.end(`page of ${request.headers.host}`);
    }).on('connect', (request, client) => {
      seen.push([request.url, request.headers['proxy-authorization']]);
      client.write('HTTP/1.1 200 OK\r\n\r\n');
      client
        .on('error', () => undefined)
        .pipe(connect(sitePort, '127.0.0.1'))
        .on('error', () => undefined)
        .pipe(client);
    });
    const url = `http://me:word@127.0.0.1:${await listen(proxy)}`;
    return { seen, env: { http_proxy: url, HTTPS_PROXY: url } };
  }

  beforeAll(() => {
    mkdirSync(home);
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
    cwd = mkdtempSync(join(home, 'project-'));
    session = cwd;
    asked = [];
    own();
  });
  afterEach(() => {
    for (const server of servers.splice(0)) server.close();
  });

  describe('writes', () => {
    test("go to the session's directory, its own /tmp and its own caches, and nowhere else", async () => {
      const name = `scratch-${process.pid}-${uid}`;
      expect(
        await bash(
          `mkdir a && echo 1 > a/b && echo 2 > /tmp/${name} && mktemp >/dev/null && mkdir -p $npm_config_cache && cat <<END\nfine\nEND`,
        ),
      ).toBe('fine\n');
      expect([text('a/b'), existsSync(`/tmp/${name}`), existsSync(join(home, '.npm'))]).toEqual([
        '1\n',
        false,
        false,
      ]);
      expect(await bash(`cat /tmp/${name}`)).toBe('2\n');
      expect((await call('read', { path: `/tmp/${name}` })).text).toMatch(/1\t2/);
      expect(
        await bash(`cat /tmp/${name} ~/.cache/coppice-sandbox/tmp/*/${name}`, { sessionId: 'another' }),
      ).not.toMatch(/^2$/m);

      const refusal = await bash('echo x > ~/notes.txt');
      expect(refusal).toMatch(
        /Read-only file system[^]*write only in the session's directory[^]*unsandboxed: true/,
      );
      await bash(
        'ln -s ~/notes.txt link; echo x > link; ln ~/notes.txt hard; echo x > hard; mv ~/notes.txt .; mount -o remount,rw ~; rm ~/notes.txt',
      );
      expect(readFileSync(join(home, 'notes.txt'), 'utf8')).toBe('a note');
      expect(asked).toEqual([]);
    });

    test('go to a folder that the user has added, but not to what runs by itself there', async () => {
      put({ 'library/.envrc': 'mine' }, home);
      await bash('echo x > ~/library/new; echo x > ~/library/.envrc', {
        sandboxWritable: [join(home, 'library')],
      });
      expect([text('../library/new'), text('../library/.envrc')]).toEqual(['x\n', 'mine']);
    });

    test("leave .git alone, and git's reading commands work", async () => {
      put({ 'a.txt': 'one\n' });
      git('init', '-q');
      git('add', '.');
      git('commit', '-qm', 'First');
      const config = text('.git/config');
      expect(await bash('echo two >> a.txt; git status --short; git diff --stat | wc -l')).toBe(
        ' M a.txt\n2\n',
      );
      await bash(
        'echo x > .git/hooks/pre-commit; ln -s .git g; echo x > g/hooks/pre-push; echo x >> .git/config; mv .git old; rm -rf .git',
      );
      expect(readdirSync(join(cwd, '.git/hooks')).filter((name) => !name.endsWith('.sample'))).toEqual([]);
      expect([text('.git/config'), exists('old')]).toEqual([config, false]);
      expect(await bash('git add a.txt')).toMatch(/not to \.git[^]*unsandboxed: true/);
    });

    test('leave alone a file that runs by itself: at any depth, through a symlink, and by a rename of it or its folder', async () => {
      const files = {
        '.envrc': 'a',
        '.vscode/tasks.json': 'b',
        'apps/web/.husky/pre-commit': 'c',
        'config/npmrc': 'd',
      };
      put(files);
      symlinkSync('config/npmrc', join(cwd, '.npmrc'));
      await bash(`
        for name in ${Object.keys(files).join(' ')}; do
          echo x > $name; ln -sfn $name link; echo x > link; echo x > new; mv new $name; rm -f $name; ln $name hard && echo x > hard
        done
        mv .vscode v; mv apps/web apps/site; mv apps a; ln -sfn new .npmrc`);
      expect(Object.fromEntries(Object.keys(files).map((name) => [name, text(name)]))).toEqual(files);
      expect(text('.npmrc')).toBe('d');
      // Those folders are as usable as any.
      expect(
        await bash(`touch f .vscode/notes && node -e "fs.renameSync('f', 'apps/web/f')" && echo moved`),
      ).toBe('moved\n');
    });

    test('protect a guarded file that a person has added since the last command', async () => {
      await bash('mkdir -p a/b');
      put({ 'a/b/.envrc': 'mine' });
      await bash('rm -rf a/b; echo x > a/b/.envrc');
      expect(text('a/b/.envrc')).toBe('mine');
    });

    test.each([
      ['echo x > .envrc', '.envrc'],
      ['touch .MCP.json', '.MCP.json'],
      ['mkdir -p .vscode && echo x > .vscode/tasks.json', '.vscode/tasks.json'],
      ['mkdir d && echo x > d/settings.json && mv d .claude', '.claude/settings.json'],
      ['mkdir d && echo x > d/tasks.json && ln -s d .vscode', '.vscode'],
      ['mkdir -p .git/hooks && echo x > .git/hooks/pre-commit', '.git'],
      ['mkdir -p a/b && echo x > a/b/.envrc', 'a/b/.envrc'],
    ])("can't leave a guarded file that didn't exist: %s", async (command, name) => {
      const result = await bash(command);
      expect(exists(name)).toBe(false);
      const kept = new RegExp(`can't create ${name}, so it was moved to (\\S+)\\. `).exec(result)[1];
      expect(readdirSync(dirname(kept))).toHaveLength(1);
    });

    test("keep a repository that a test makes and removes, and a dependency's in an ignored folder", async () => {
      put({ '.gitignore': 'build/\n.vscode/\n' });
      git('init', '-q');
      expect(
        await bash(
          'git init -q t/repo && sleep 0.1 && git -C t/repo status -s && rm -rf t && git init -q build/dep && echo done',
        ),
      ).toBe('done\n');
      await bash('mkdir .vscode; echo x > .vscode/tasks.json');
      expect([exists('build/dep/.git'), exists('.vscode/tasks.json')]).toEqual([true, false]);
    });

    test("a job can't leave a guarded file, and what a person or an approved call makes beside it stays", async () => {
      const job = await startJob('echo up; until [ -e go ]; do sleep 0.05; done; echo x > .envrc; sleep 600');
      await job.waitFor(/up/);
      await call('write', { path: '.husky/pre-commit', content: 'approved' }, { answers: [ONCE] });
      put({ go: '' });
      expect(await job.waitFor(/can't create/)).toMatch(/can't create \.envrc/);
      await job.stop();

      const idle = await startJob('echo up; exec sleep 600');
      await idle.waitFor(/up/);
      await bash('true');
      put({ '.vscode/settings.json': '{}' });
      await idle.stop();
      expect([exists('.envrc'), text('.husky/pre-commit'), text('.vscode/settings.json')]).toEqual([
        false,
        'approved',
        '{}',
      ]);
    });

    test('a folder that a person renames beside a job keeps its guarded files', async () => {
      put({ 'web/.envrc': 'mine', 'web/.git/HEAD': 'ref' });
      const job = await startJob('echo up; while sleep 0.05; do echo line >> log; done');
      await job.waitFor(/up/);
      renameSync(join(cwd, 'web'), join(cwd, 'site'));
      await job.stop();
      expect([text('site/.envrc'), text('site/.git/HEAD')]).toEqual(['mine', 'ref']);
    });

    test("the git tool doesn't run a git that a command has put on the PATH", async () => {
      git('init', '-q');
      const env = { PATH: `${cwd}/.venv/bin:bin:${PATH}` };
      await bash(
        `mkdir -p .venv/bin bin; printf '#!/bin/sh\\ntouch ~/escaped' | tee .venv/bin/git > bin/git; chmod +x .venv/bin/git bin/git`,
        { env },
      );
      expect((await call('git', { command: 'status' }, { env })).status).toBe(ToolStatus.OK);
      expect(exists('../escaped')).toBe(false);
    });
  });

  describe('reads', () => {
    const LOGINS = [
      '.ssh/id_ed25519',
      '.aws/credentials',
      '.codex/auth.json',
      '.config/gh/hosts.yml',
      '.mozilla/firefox/cookies',
      '.netrc',
      'kube/prod',
      '.coppice/token',
    ];

    test("reach the machine, but not Coppice's home or a store of credentials, by any way", async () => {
      put(Object.fromEntries(LOGINS.map((name) => [name, 'hidden words'])), home);
      const script = `for name in ${LOGINS.join(' ')}; do
        cat ~/$name; ln -sfn ~/$name link; cat link; ln ~/$name hard; cat hard /proc/*/root/$HOME/$name; umount ~/$name ~/\${name%%/*}; cat ~/$name
      done 2>/dev/null; cat ~/notes.txt`;
      expect(await bash(script, { env: { KUBECONFIG: join(home, 'kube/prod') } })).toMatch(/^a note/);
      expect((await bash('cat ~/.ssh/id_ed25519')).match(/The sandbox hides [^,]*/g)).toEqual([
        `The sandbox hides ${home}/.ssh`,
      ]);
      // A guarded name is mounted, which must not uncover its target.
      symlinkSync(join(home, '.coppice/token'), join(cwd, '.envrc'));
      expect(await bash('cat .envrc ~/.coppice/token')).not.toContain('hidden words');
      expect(
        await bash('cat .ssh/* .coppice/token; echo x > .coppice/new; mv .ssh s; cat s/*', { cwd: home }),
      ).not.toContain('hidden words');
      expect([exists('../.coppice/new'), exists('../s')]).toEqual([false, false]);
    });

    test("reach a skill's scripts, and npm's settings without its token", async () => {
      put({ '.npmrc': 'registry=https://mirror.test/\r\n//mirror.test/:_authToken=hidden\r\n' }, home);
      const allow = [{ toolName: 'read', path: join(home, '.coppice/profiles/default/skills') }];
      expect(
        await bash('sh ~/.coppice/profiles/default/skills/tidy/run.sh; cat ~/.npmrc', { allow }),
      ).toMatch(/^tidied\nregistry=https:\/\/mirror.test\/(\n|$)(?!.*_authToken)/);
    });

    test("don't reach what a deny rule covers, even after a rename, and another session has its own rules", async () => {
      put({
        'data/private/a': 'hidden words',
        'deep/er/customers-1.csv': 'hidden words',
        'docs/spec.md': 'as it was',
      });
      put({ 'tax/2024.pdf': 'hidden words', 'tax/old/customers-2.csv': 'hidden words' }, home);
      const deny = [
        { toolName: 'read', path: join(cwd, 'data/private') },
        { toolName: 'read', path: '/**/customers-*.csv' },
        { toolName: 'read', path: join(home, 'tax/*.pdf') },
        { toolName: 'write', path: join(cwd, 'docs') },
      ];
      put({
        'try.sh':
          'mv data d; mv deep e; echo x > docs/spec.md; cat docs/spec.md; grep -rs hidden . ~/tax --exclude=try.sh',
      });
      const [ruled, free] = await Promise.all([
        bash('sh try.sh', { deny }),
        bash('cat data/private/a', { sessionId: 'another' }),
      ]);
      expect(ruled).toContain('as it was');
      expect(ruled).not.toContain('hidden words');
      expect([exists('d'), exists('e'), free]).toEqual([false, false, 'hidden words']);
    });
  });

  describe('the network', () => {
    test("a job's server is reached by the session's later commands and by the user, and by no other session", async () => {
      const taken = await listen(createServer((_, response) => response.end("the machine's")));
      const job = await startJob(`${SERVER} ${taken}`);
      const url = /http:\/\/127\.0\.0\.1:\d+/.exec(await job.waitFor(/up[^]*http:/))[0];
      expect(await bash(`curl -s localhost:${taken}`)).toBe('from the job');
      expect(await bash(`curl -s localhost:${taken}`, { sessionId: 'agent', rootSessionId: session })).toBe(
        'from the job',
      );
      expect(await (await fetch(url)).text()).toBe('from the job');
      expect(await bash(`curl -sS localhost:${taken} ${url}`, { sessionId: 'another' })).toMatch(
        /^(?![^]*(from the job|machine's\n))[^]*only this session's servers/,
      );
      await job.stop();
      await expect(fetch(url, { headers: { connection: 'close' } })).rejects.toThrow();
      expect(asked).toEqual([]);
    });

    test("the machine's ports and sockets are out of reach, and a command's own sockets work", async () => {
      let reached = 0;
      const server = () => createTcpServer((socket) => socket.destroy(void reached++));
      const port = await listen(server());
      const sockets = [join(home, 'daemon.sock'), join(cwd, 'in project.sock'), `\0${cwd}`];
      for (const path of sockets) await listen(server(), { path, writableAll: path[0] !== '\0' });
      const tryAll = `for (const path of ${JSON.stringify(sockets)}) net.connect(path).on('error', () => console.log('refused'))`;
      put({
        'try.js': `const net = require('net'); ${tryAll}; net.createServer((s) => s.end('own')).listen('/tmp/s').unref(); net.connect('/tmp/s').pipe(process.stdout)`,
      });
      expect(await bash('node try.js')).toBe('refused\nrefused\nrefused\nown');
      const allow = [{ domain: '*' }, { domain: 'inward.test' }];
      const names = ['127.0.0.1', 'localhost', 'inward.test', '0x7f.1', '[::ffff:127.0.0.1]'];
      const result = await bash(
        `curl -s 127.0.0.1:${port}; for host in ${names.map((name) => `'${name}'`).join(' ')}; do curl -sg --noproxy '' $host:${port}; done`,
        { allow },
      );
      expect(result).toContain(`blocked a connection to inward.test:${port}, at 127.0.0.1:${port}`);
      expect([reached, asked]).toEqual([0, []]);
    });

    test('a rule that names a port of the machine opens it, to that session alone', async () => {
      const port = await listen(createTcpServer((socket) => socket.end('the database')));
      const read = `cat < /dev/tcp/127.0.0.1/${port}`;
      expect(await bash(read, { allow: [{ domain: `localhost:${port}` }] })).toBe('the database');
      expect(await bash(read, { sessionId: 'another' })).toContain('Connection refused');
      expect(await bash(read)).toContain('Connection refused');
    });

    test("a new domain asks once while the command waits, and goes through the user's own proxy", async () => {
      const { seen, env } = await fakeProxy();
      const fetchAll =
        'curl -s http://pypi.org/a & curl -s http://pypi.org/a; wait; curl -sp http://files.pythonhosted.org/b; env | grep -c word';
      expect(await bash(fetchAll, { env, answers: [ONCE] })).toMatch(
        /^page of pypi.orgpage of pypi.orgthrough a tunnel0\n/,
      );
      expect(asked).toEqual([
        expect.objectContaining({
          domain: 'pypi.org',
          rules: ['pypi.org', 'files.pythonhosted.org'].map((domain) => ApprovalRule.create({ domain })),
        }),
      ]);
      const login = `Basic ${btoa('me:word')}`;
      expect(seen).toEqual([
        ['http://pypi.org/a', login],
        ['http://pypi.org/a', login],
        ['files.pythonhosted.org:80', login],
      ]);

      expect(await bash('curl -s http://pypi.org/a http://pypi.org/b > /dev/null', { env })).toMatch(
        /blocked a connection to pypi.org. It was denied: not that one\]/,
      );
      expect(await bash('curl -s http://a.shop.test', { env, allow: [{ domain: '*.shop.test' }] })).toBe(
        'page of a.shop.test',
      );
      expect(
        await bash('curl -s http://a.shop.test', {
          env,
          allow: [{ domain: '*' }],
          deny: [{ domain: 'A.shop.test' }],
        }),
      ).toContain('a rule that denies');
      expect([asked.length, seen.length]).toEqual([2, 4]);
    });

    test("a job can't ask, but has what the session is allowed later", async () => {
      const { env } = await fakeProxy();
      const job = await startJob('until curl -sf http://shop.test; do sleep 0.05; done', { env });
      await job.waitFor(/A background command can't ask/);
      await bash('curl -s http://shop.test', { env, answers: [FOR_SESSION] });
      await job.waitFor(/Exit code 0/);
      expect(asked).toHaveLength(1);
    });
  });

  describe('processes', () => {
    test('a command is told to end first, and what it leaves is ended', async () => {
      const stopped = await bash("trap 'echo cleaned up; exit' TERM; echo up; sleep 600 & wait", {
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
      put({ 'a.txt': '' });
      const through = startHost();
      const marker = `601.${process.pid}${uid}`;
      await (await startJob(`echo up; env -i setsid sleep ${marker}`, { through })).waitFor(/up/);
      await new Promise(
        (onOutput) =>
          void bash(`trap '' TERM HUP; (setsid sleep ${marker} &); ls -A; sleep ${marker}`, {
            through,
            onOutput,
          }),
      );
      const children = readFileSync(`/proc/${through.pid}/task/${through.pid}/children`, 'utf8')
        .trim()
        .split(' ');
      expect(children).toHaveLength(3);
      through.kill('SIGKILL');
      const isAlive = (pid) => processesWith('bwrap').includes(pid);
      await until(() => processesWith(marker).length === 0 && !children.some(isAlive));
      expect(readdirSync(cwd)).toEqual(['a.txt']);
    });

    test('unsandboxed asks with its reason, unless a rule allows the command', async () => {
      const args = { command: 'touch ../outside', unsandboxed: true, reason: 'It belongs there' };
      expect((await call('bash', args)).text).toBe('Not approved.');
      expect(asked[0].reason).toMatch(/outside the sandbox.*It belongs there/);
      const allow = [{ toolName: 'bash', commandPrefix: 'touch' }];
      expect((await call('bash', { command: args.command }, { allow })).outsideSandbox).toBe(false);
      expect(exists('../outside')).toBe(false);
      expect((await call('bash', args, { allow })).outsideSandbox).toBe(true);
      expect([exists('../outside'), asked.length]).toEqual([true, 1]);
    });

    test.each([
      ['is missing', undefined, /bwrap isn't installed.*apt install bubblewrap/],
      [
        'confines nothing',
        'while [ "${1##*/}" != node ] && [ "${1##*/}" != bash ]; do shift; done; cd /; PATH=/usr/bin:/bin exec "$@"',
        /doesn't work on this machine/,
      ],
    ])('where bubblewrap %s, no command runs', async (_, script, message) => {
      const bin = join(cwd, 'bin');
      mkdirSync(bin);
      for (const name of ['nsenter', 'bash']) symlinkSync(findTool(name), join(bin, name));
      if (script) writeFileSync(join(bin, 'bwrap'), `#!/bin/sh\n${script}`, { mode: 0o755 });
      const through = startHost({ PATH: bin });
      expect((await call('bash', { command: 'touch ran' }, { through })).text).toMatch(message);
      expect([exists('ran'), host.signalCode]).toEqual([false, null]);
      through.disconnect();
    });
  });
});

test('a host with no bubblewrap names the package', async () => {
  const problem = await new Sandbox({ PATH: top, HOME: top }).problem();
  expect(problem).toMatch(/bwrap isn't installed.*apt install bubblewrap/);
});
