import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, mkdtempSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect, createServer as createTcpServer } from 'node:net';
import { join } from 'node:path';
import { ApprovalRule } from '@coppice/protocol';
import { afterEach, expect, onTestFinished, test } from 'vitest';

const SERVER = `node -e "require('http').createServer((_, r) => r.end('from the job')).listen(+process.argv[1], () => console.log('up'))"`;
/** Below the ports that the system hands out, as it does to each command's proxy, and those that clusters take. */
const FIRST_PORT = 9100;
/** From Linux 7.1. */
const hasLandlock = () => execFileSync('perl', ['-e', 'print syscall 444, 0, 0, 1']).toString() >= 9;

/** Where a command can connect. */
export function testNetwork(box) {
  const { bash, FOR_SESSION, home, ONCE, put, startJob, testOnce } = box;
  const servers = [];

  afterEach(() => {
    for (const server of servers.splice(0)) server.close();
  });

  async function listenAt(server, where) {
    await once(server.listen(where), 'listening');
    servers.push(server);
  }

  async function listen(server, port = FIRST_PORT) {
    return listenAt(server, { port, host: '127.0.0.1' }).then(
      () => port,
      (error) => (error.code === 'EADDRINUSE' ? listen(server, port + 1) : Promise.reject(error)),
    );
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

  test("a job's server is reached by the session's later commands and by the user, and by no other session", async () => {
    const taken = await listen(createServer((_, response) => response.end("the machine's")));
    const job = await startJob(`${SERVER} ${taken}`);
    const url = /http:\/\/127\.0\.0\.1:\d+/.exec(await job.waitFor(/up[^]*http:/))[0];
    expect(await bash(`curl -s localhost:${taken}`)).toBe('from the job');
    expect(await bash(`curl -s localhost:${taken}`, { sessionId: 'agent', rootSessionId: 'session' })).toBe(
      'from the job',
    );
    expect(await (await fetch(url)).text()).toBe('from the job');
    expect(await bash(`curl -sS localhost:${taken} ${url}`, { sessionId: 'another' })).toMatch(
      /^(?![^]*(from the job|machine's\n))[^]*only this session's servers/,
    );
    await job.stop();
    await expect(fetch(url, { headers: { connection: 'close' } })).rejects.toThrow();
    expect(box.asked).toEqual([]);
  });

  test("the machine's ports and sockets are out of reach, and a command's own sockets work", async () => {
    let reached = 0;
    const server = () => createTcpServer((socket) => socket.destroy(void reached++));
    const port = await listen(server());
    const sockets = [join(home, 'daemon.sock'), join(box.cwd, 'in project.sock'), `\0${box.cwd}`];
    for (const path of sockets) await listenAt(server(), { path, writableAll: path[0] !== '\0' });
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
    expect([reached, box.asked]).toEqual([0, []]);
  });

  test("a socket that the machine opens later is out of reach too, and the session's later ones work", async () => {
    const elsewhere = mkdtempSync('/var/tmp/coppice-sandbox-');
    onTestFinished(() => rmSync(elsewhere, { recursive: true }));
    chmodSync(elsewhere, 0o755);
    put(
      {
        '.docker/run/pid': '',
      },
      home,
    );
    const machine = [join(home, '.docker/run/s'), ...(hasLandlock() ? [join(elsewhere, 's')] : [])];
    const perl = (script) => `perl -MIO::Socket::UNIX -le '$| = 1; ${script}'`;
    const client = await startJob(
      `echo up; until [ -e go ]; do sleep 0.02; done; ${perl('print IO::Socket::UNIX->new($_) ? "reached" : "refused" for @ARGV')} /tmp/later s ${machine.join(' ')}`,
    );
    await client.waitFor(/up/);
    for (const path of machine) await listenAt(createTcpServer(), { path, writableAll: true });
    const server = await startJob(
      perl(
        '@s = map IO::Socket::UNIX->new(Local => $_, Listen => 1), "/tmp/later", "s"; open F, ">go"; sleep 600',
      ),
    );
    expect((await client.waitFor(/Exit code/)).match(/reached|refused/g)).toEqual([
      'reached',
      'reached',
      ...machine.map(() => 'refused'),
    ]);
    await server.stop();
  });

  testOnce('a rule that names a port of the machine opens it, to that session alone', async () => {
    const port = await listen(createTcpServer((socket) => socket.end('the database')));
    const read = `cat < /dev/tcp/127.0.0.1/${port}`;
    expect(await bash(read, { allow: [{ domain: `localhost:${port}` }] })).toBe('the database');
    expect(await bash(read, { sessionId: 'another' })).toContain('Connection refused');
    expect(await bash(read)).toContain('Connection refused');
  });

  testOnce(
    "a new domain asks once while the command waits, and goes through the user's own proxy",
    async () => {
      const { seen, env } = await fakeProxy();
      const fetchAll =
        'curl -s http://pypi.org/a & curl -s http://pypi.org/a; wait; curl -sp http://files.pythonhosted.org/b; env | grep -c word';
      expect(await bash(fetchAll, { env, answers: [ONCE] })).toMatch(
        /^page of pypi.orgpage of pypi.orgthrough a tunnel0\n/,
      );
      expect(box.asked).toEqual([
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
      expect([box.asked.length, seen.length]).toEqual([2, 4]);
    },
  );

  testOnce("a job can't ask, but has what the session is allowed later", async () => {
    const { env } = await fakeProxy();
    const job = await startJob('until curl -sf http://shop.test; do sleep 0.05; done', { env });
    const advice = /A job can't ask the user. To have them asked, run `(.*)` in the foreground/;
    await bash(advice.exec(await job.waitFor(advice))[1], { env, answers: [FOR_SESSION] });
    await job.waitFor(/Exit code 0/);
    expect(box.asked).toHaveLength(1);
  });
}
