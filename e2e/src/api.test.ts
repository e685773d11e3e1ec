import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { findGateway } from '@coppice/client/launch';
import { coppiceScript } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { Problem, ProblemCode } from '@coppice/protocol';
import { findTool, makeTempDir, startCluster, startFakeModel } from '@coppice/testing';
import { Client, credentials, Metadata, status } from '@grpc/grpc-js';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { generate } from 'selfsigned';
import { DECLARED } from './support/declared-methods';

const REFLECTION = ['v1', 'v1alpha'].map(
  (version) => `/grpc.reflection.${version}.ServerReflection/ServerReflectionInfo`,
);
const OF_STORE = DECLARED.filter((path) => path.includes('StoreService/'));
const INTERNAL = [...OF_STORE, ...DECLARED.filter((path) => path.includes('.WorkspaceService/'))];
const PUBLIC = [...DECLARED.filter((path) => !INTERNAL.includes(path)), ...REFLECTION];
const HEALTH = '/grpc.health.v1.Health/Check';

/** Calls each method with an empty message, as a client with none of our code, and tells how each call ended. */
async function callEach(paths, { address, token, security = credentials.createInsecure() }) {
  const client = new Client(address, security);
  const metadata = new Metadata();
  if (token) metadata.set('authorization', `Bearer ${token}`);
  const asIs = (bytes) => bytes;
  const endOf = async (path) => {
    const call = client.makeBidiStreamRequest(path, asIs, asIs, metadata).on('error', () => {});
    call.resume().end(Buffer.alloc(0));
    const ending = await new Promise((resolve) => call.on('status', resolve));
    const [trailer] = ending.metadata.get('coppice-problem-bin');
    return [path, { status: ending.code, problem: trailer && Problem.decode(trailer).code }];
  };
  return Object.fromEntries(await Promise.all(paths.map(endOf)).finally(() => client.close()));
}

const each = (paths, ending) => Object.fromEntries(paths.map((path) => [path, ending]));
const REFUSED = { status: status.UNAUTHENTICATED, problem: ProblemCode.UNAUTHENTICATED };

async function expectOnlyTheTokenToGetIn(target) {
  const almost = `${target.token.slice(0, -1)}?`;
  for (const token of [undefined, almost]) {
    expect(await callEach(PUBLIC, { ...target, token })).toEqual(each(PUBLIC, REFUSED));
  }
  const open = [HEALTH, ...REFLECTION];
  expect(await callEach([...open, ...INTERNAL], target)).toEqual({
    ...each(open, { status: status.OK }),
    ...each(INTERNAL, { status: status.UNIMPLEMENTED }),
  });
}

/** Runs a script until it has printed `last` or has ended, and returns all that it printed. */
async function runShellUntil(script, last, options) {
  const shell = spawn('/bin/sh', ['-ec', `exec 2>&1\n${script}`], { ...options, detached: true });
  const closed = once(shell, 'close');
  let output = '';
  for await (const text of shell.stdout.setEncoding('utf8')) {
    output += text;
    if (!output.includes(last)) continue;
    process.kill(-shell.pid);
    break;
  }
  await closed;
  return output;
}

describe('embedded', () => {
  let cluster, model;
  beforeAll(async () => {
    model = await startFakeModel();
    cluster = await startCluster('embedded', { config: model.config });
  }, 180_000);
  afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

  test('listens on loopback, and no method answers without the token, there or on the socket', async () => {
    const { grpcAddress } = findGateway(findHome(cluster.env));
    expect(grpcAddress).toMatch(/^127\.0\.0\.1:\d+$/);
    await expectOnlyTheTokenToGetIn({ ...cluster.endpoint, address: grpcAddress });
    await expectOnlyTheTokenToGetIn(cluster.endpoint);
  });

  const grpcurl = findTool('grpcurl');
  if (grpcurl) {
    test('the grpcurl lines of the docs list the API, run a turn, approve a command and watch from a cursor', async () => {
      const doc = readFileSync(new URL('../../docs/develop/api.md', import.meta.url), 'utf8');
      const script = doc.match(/(?<=^```sh\n).*?(?=^```$)/gms).join('');
      const bin = makeTempDir();
      symlinkSync(grpcurl, join(bin, 'grpcurl'));
      symlinkSync(coppiceScript(), join(bin, 'coppice'));
      writeFileSync(join(cluster.workDir, 'marker.txt'), '');
      const env = { ...cluster.env, PATH: `${bin}${delimiter}${cluster.env.PATH}` };
      model.callTools([{ name: 'bash', arguments: { command: 'date' } }]);
      model.replyWith('It is today');

      const output = await runShellUntil(script, '"heartbeat"', { cwd: cluster.workDir, env });

      expect(output).toMatch(/"outcome": "OUTCOME_COMPLETED",\s+"answer": ".*marker\.txt/);
      expect(output).toMatch(/^date$.*"outcome": "OUTCOME_COMPLETED",\s+"answer": "It is today"/ms);
      const [, from, first, rest] = /Watching from (\d+)\s+\{\s+"event": \{\s+"cursor": "(\d+)"(.*)/s.exec(
        output,
      );
      expect(Number(first)).toBe(Number(from) + 1);
      expect(rest).toMatch(/"answeredBy": "walk".*"toolResult".*It is today.*"heartbeat"/s);
      expect(output).toContain('message SubmitInputRequest {');
      expect(output).toContain('"status": "SERVING"');
      const listed = output.match(/^(coppice|grpc)\.[\w.]+$/gm);
      const forClients = PUBLIC.filter(
        (path) => !REFLECTION.includes(path) && !path.includes('.HostLinkService/'),
      );
      const served = forClients.map((path) => path.split('/')[1]);
      expect(new Set(listed)).toEqual(new Set(served));
      expect(listed.filter((name) => !doc.includes(`| \`${name}\``))).toEqual([]);
    });
  }
});

describe('a stack with TLS in its config', () => {
  let cluster, security;
  beforeAll(async () => {
    const gateway = { port: 0, tls: { cert: 'cert.pem', key: 'key.pem' } };
    cluster = await startCluster('stack', { config: { gateway }, start: false });
    const pems = await generate([{ name: 'commonName', value: 'localhost' }], { algorithm: 'sha256' });
    writeFileSync(join(cluster.home, 'profiles/default/cert.pem'), pems.cert);
    writeFileSync(join(cluster.home, 'profiles/default/key.pem'), pems.private);
    security = credentials.createSsl(Buffer.from(pems.cert));
    await cluster.start();
  }, 180_000);
  afterAll(() => cluster?.stop());

  test('its gateway speaks only TLS, on loopback, and no method answers without the private token', async () => {
    const { grpcAddress } = findGateway(findHome(cluster.env));
    expect(grpcAddress).toMatch(/^127\.0\.0\.1:\d+$/);
    expect(statSync(join(cluster.home, 'token')).mode & 0o777).toBe(0o600);

    const target = { ...cluster.endpoint, address: grpcAddress.replace('127.0.0.1', 'localhost') };
    await expectOnlyTheTokenToGetIn({ ...target, security });
    expect(await callEach([HEALTH], target)).toEqual(each([HEALTH], { status: status.UNAVAILABLE }));
  });

  test("no method of its store answers without the store's own token", async () => {
    const ports = JSON.parse(readFileSync(join(cluster.home, 'stack/ports.json'), 'utf8'));
    const address = `127.0.0.1:${ports['session-store']}`;
    for (const token of [undefined, cluster.endpoint.token]) {
      const endings = await callEach([...INTERNAL, ...PUBLIC], { address, token });
      const served = Object.keys(endings).filter((path) => endings[path].status !== status.UNIMPLEMENTED);
      expect(served).toEqual(expect.arrayContaining([...OF_STORE, HEALTH]));
      expect(endings).toMatchObject(each(served, REFUSED));
    }
  });
});
