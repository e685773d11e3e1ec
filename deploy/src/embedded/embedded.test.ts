import { once } from 'node:events';
import { cpSync, existsSync, mkdirSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { dirname, join } from 'node:path';
import { connect } from '@coppice/client';
import { ensureGateway, findGateway, stopGateway } from '@coppice/client/launch';
import { isRunning, leaveStopNote, resetStopNote, writeRecord } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { ProblemCode } from '@coppice/protocol';
import { startCluster, startFakeModel, untilEnded } from '@coppice/testing';
import { afterEach, expect, test } from 'vitest';
import { generate } from 'selfsigned';
import { serveInProcess } from '../test-support/serve-in-process';

let cluster;
let home;
let progress;
afterEach(() => cluster.stop());

async function prepare(options) {
  cluster = await startCluster('embedded', { start: false, ...options });
  home = findHome(cluster.env);
  progress = [];
}

const launch = (env) =>
  ensureGateway({ home, env: { ...cluster.env, ...env }, onProgress: (message) => progress.push(message) });

function statusOf(endpoint) {
  const client = connect(endpoint);
  return client.admin.getStatus({}).finally(() => client.close());
}

test('ten commands that race for a first start get one process, in a private home', async () => {
  await prepare({ template: false });
  const results = await Promise.all(
    Array.from({ length: 10 }, () => cluster.cli(['gateway', 'start', '--json'])),
  );

  expect(results.filter(({ exitCode }) => exitCode !== 0)).toEqual([]);
  expect(new Set(results.map(({ json }) => json.pid))).toEqual(new Set(cluster.pids('gateway')));
  expect(cluster.logs().match(/"msg":"Ready"/g)).toHaveLength(1);
  expect(results.map(({ stderr }) => stderr).join()).toContain('Starting Coppice in the background.');
  const modeOf = (path) => statSync(join(cluster.home, path)).mode & 0o777;
  expect([modeOf('.'), modeOf('token')]).toEqual([0o700, 0o600]);

  expect(await launch()).toEqual(cluster.endpoint);
  expect(progress).toEqual([]);
  expect(await cluster.cli(['serve', 'embedded'])).toMatchObject({
    exitCode: 75,
    stderr: expect.stringContaining('already serves'),
  });
}, 120_000);

test('a newer build leaves a busy process alone, and replaces it once it is idle', async () => {
  const model = await startFakeModel();
  await prepare({ config: model.config, start: true });
  const reply = model.holdAfter('Thinking');
  const chat = cluster.cli(['chat', '--json', 'hello']);
  await reply.reached;
  const older = { ...findGateway(home), build: { version: '0.0.1', builtAtMs: Date.now() } };
  writeRecord(home, older);

  await launch();
  expect(findGateway(home).pid).toBe(older.pid);
  expect(progress).toEqual([expect.stringContaining('is from an older build')]);

  reply.release();
  const { sessionId } = (await chat).json;
  await model.stop();
  await Promise.all([launch(), launch(), launch()]);
  expect(isRunning(older)).toBe(false);
  expect((await cluster.cli(['session', 'list', '--json'])).json.sessions).toMatchObject([{ sessionId }]);

  const newer = { ...findGateway(home), build: { version: '999.0.0', builtAtMs: 0 } };
  writeRecord(home, newer);
  await launch();
  expect(findGateway(home).pid).toBe(newer.pid);
});

test('it copes with a home too long for a socket and a port in use, and speaks TLS there', async () => {
  const squatter = createServer().listen(0, '127.0.0.1').unref();
  await once(squatter, 'listening');
  const { port } = squatter.address();
  const gateway = { port, tls: { cert: 'cert.pem', key: 'key.pem' } };
  await prepare({ homeName: `a long home ${'x'.repeat(120)}`, config: { gateway } });
  const pems = await generate([{ name: 'commonName', value: 'localhost' }], { algorithm: 'sha256' });
  const certFile = join(cluster.home, 'profiles/default/cert.pem');
  writeFileSync(certFile, pems.cert);
  writeFileSync(join(dirname(certFile), 'key.pem'), pems.private);

  const { token } = await launch();
  squatter.close();
  const { grpcAddress, socket } = findGateway(home);
  expect(grpcAddress).not.toBe(`127.0.0.1:${port}`);
  expect(statSync(dirname(socket)).mode & 0o777).toBe(0o700);
  const remote = await launch({
    COPPICE_GATEWAY: `https://${grpcAddress.replace('127.0.0.1', 'localhost')}`,
    COPPICE_TOKEN: token,
    COPPICE_CA_FILE: certFile,
  });
  expect((await statusOf(remote)).services).toHaveLength(7);
  await expect(statusOf({ ...remote, token: 'wrong' })).rejects.toMatchObject({
    code: ProblemCode.UNAUTHENTICATED,
  });
  await expect(statusOf({ ...remote, tls: undefined })).rejects.toMatchObject({
    code: ProblemCode.UNAVAILABLE,
  });
  const env = { COPPICE_GATEWAY: `https://${remote.address}`, COPPICE_TOKEN: token };
  expect((await cluster.cli(['profile', 'list'], { env })).stderr).toContain('Set COPPICE_CA_FILE');

  await stopGateway(home);
  expect([findGateway(home), existsSync(dirname(socket))]).toEqual([undefined, false]);
});

test.each([
  ['its address is accepted, with no warning', { type: 7, ip: '127.0.0.1' }, 0, /^$/],
  ['another address is refused', { type: 7, ip: '127.0.0.2' }, 7, /ALTNAME|does not match/],
  ['the name that is sent is refused', { type: 2, value: 'gateway.invalid' }, 7, /ALTNAME|does not match/],
])('over TLS to an IP address, a certificate for %s', async (_, altName, exitCode, stderr) => {
  await prepare({
    template: false,
    config: { gateway: { port: 0, tls: { cert: 'cert.pem', key: 'key.pem' } } },
  });
  const pems = await generate([{ name: 'commonName', value: 'gateway' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    extensions: [{ name: 'subjectAltName', altNames: [altName] }],
  });
  const certFile = join(cluster.home, 'profiles/default/cert.pem');
  writeFileSync(certFile, pems.cert);
  writeFileSync(join(dirname(certFile), 'key.pem'), pems.private);
  const services = await serveInProcess(cluster.env);

  const env = {
    COPPICE_GATEWAY: `https://${findGateway(home).grpcAddress}`,
    COPPICE_TOKEN: cluster.endpoint.token,
    COPPICE_CA_FILE: certFile,
  };
  expect(await cluster.cli(['profile', 'list'], { env }).finally(services.stop)).toMatchObject({
    exitCode,
    stderr: expect.stringMatching(stderr),
  });
});

test('a start tells of a broken config.yml and of the last stop, and the process goes with its home', async () => {
  await prepare();
  resetStopNote(home);
  leaveStopNote(home, 'The disk was full.');
  cluster.writeConfig({ gateway: { port: 'high' } });

  await statusOf(await launch());
  expect(progress).toEqual(
    expect.arrayContaining(['The disk was full.', expect.stringContaining('gateway.port')]),
  );

  // A copy of the home doesn't lead to this process, as a link to it does.
  const record = findGateway(home);
  const [copy, link] = ['copy', 'link'].map((name) => join(cluster.workDir, name));
  cpSync(join(cluster.home, 'gateway.json'), join(copy, 'gateway.json'));
  symlinkSync(cluster.home, link);
  expect([copy, link].map((COPPICE_HOME) => findGateway(findHome({ COPPICE_HOME })))).toEqual([
    undefined,
    record,
  ]);

  rmSync(cluster.home, { recursive: true });
  await untilEnded([record]);
  expect(existsSync(cluster.home)).toBe(false);
});

test('a failed start says why', async () => {
  await prepare({ template: false });
  await expect(launch({ COPPICE_LEASE_TTL_MS: 'soon' })).rejects.toMatchObject({
    code: ProblemCode.UNAVAILABLE,
    message: expect.stringContaining('COPPICE_LEASE_TTL_MS is wrong'),
  });
  await expect(launch({ NODE_OPTIONS: '--require=/no/such/module' })).rejects.toThrow('/no/such/module');
});

test('in the foreground, it does not say that it starts in the background', async () => {
  await prepare({ template: false });
  // A bad setting ends it before the database has started.
  const { stderr } = await cluster.cli(['serve', 'embedded'], { env: { COPPICE_LEASE_TTL_MS: 'soon' } });
  expect(stderr).toContain('"msg":"Starting Coppice."');
});

test('neither mode starts an empty database in the home of the other', async () => {
  await prepare({ template: false });
  mkdirSync(join(cluster.home, 'stack/postgres'), { recursive: true });
  await expect(launch()).rejects.toThrow('Start it with `coppice serve stack`');
  expect(existsSync(join(cluster.home, 'embedded'))).toBe(false);

  rmSync(join(cluster.home, 'stack'), { recursive: true });
  mkdirSync(join(cluster.home, 'embedded/postgres'), { recursive: true });
  expect(await cluster.cli(['serve', 'stack'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('Give the stack a home of its own'),
  });
  expect(existsSync(join(cluster.home, 'stack'))).toBe(false);
});
