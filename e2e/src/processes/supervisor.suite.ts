import { execFileSync } from 'node:child_process';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connectNats } from '@coppice/bus/nats';
import { connect } from '@coppice/client';
import { findGateway } from '@coppice/client/launch';
import { findHome } from '@coppice/profile/home';
import { GatewayStoreServiceDefinition, ProblemCode, SIGN_IN_PATH } from '@coppice/protocol';
import { connectRemote, silentLogger } from '@coppice/runtime';
import { untilEnded } from '@coppice/testing';
import { beforeAll, expect, test } from 'vitest';
import { Redis } from 'ioredis';
import { createChannel, createClient, Status } from 'nice-grpc';
import postgres from 'postgres';

/** What a stack is made of, and who gets into each part. The last test leaves it dead. */
export function testSupervisor(world) {
  let cluster;
  beforeAll(() => void ({ cluster } = world));

  const record = () => findGateway(findHome(cluster.env));
  const stackFile = (...path) => join(cluster.home, 'stack', ...path);
  const ports = () => JSON.parse(readFileSync(stackFile('ports.json'), 'utf8'));

  test('commands in its home use the stack, in which each service is a process', async () => {
    const { json } = await cluster.cli(['gateway', 'status', '--json']);
    expect(json).toMatchObject({ running: true, mode: 'stack', pid: cluster.pids('supervisor')[0] });
    const services = [
      'session-store',
      'turn-runner',
      'compactor',
      'predictor',
      'gc',
      'gateway',
      'workspace-host',
    ].flatMap((name) => cluster.pids(name).map((pid) => expect.objectContaining({ name, pid })));
    expect(json.services).toEqual(expect.arrayContaining(services));
    expect(new Set(record().services.map(({ pid }) => pid)).size).toBe(11);
  });

  test('its gateway serves the dashboard, and signs a browser in', async () => {
    const { url, dashboardUrl: origin } = (await cluster.cli(['dashboard', '--json'])).json;
    expect(await (await fetch(url)).text()).toContain('<title>Coppice</title>');
    const authorization = `Link ${url.split('#code=')[1]}`;
    const { headers } = await fetch(origin + SIGN_IN_PATH, {
      method: 'POST',
      headers: { origin, authorization },
    });
    const caller = await fetch(origin + SIGN_IN_PATH, { headers: { cookie: headers.get('set-cookie') } });
    expect(await caller.json()).toMatchObject({ tokenName: 'owner' });
  });

  test('nothing lets a client in without its own credential', async () => {
    const port = ports();
    const { token: ownerToken } = cluster.endpoint;
    const unauthenticated = { code: ProblemCode.UNAUTHENTICATED };

    const gateway = connect({ ...cluster.endpoint, token: 'wrong' });
    await expect(gateway.admin.getStatus({})).rejects.toMatchObject(unauthenticated);
    gateway.close();

    const address = `127.0.0.1:${port['session-store']}`;
    const channel = createChannel(address);
    await expect(createClient(GatewayStoreServiceDefinition, channel).countRuns({})).rejects.toMatchObject({
      code: Status.UNAUTHENTICATED,
    });
    channel.close();
    const store = connectRemote({ address, token: ownerToken, peer: 'The store' });
    await expect(store.client(GatewayStoreServiceDefinition).countRuns({})).rejects.toMatchObject(
      unauthenticated,
    );
    store.close();

    const nats = connectNats({ url: `nats://127.0.0.1:${port.nats}`, token: '', log: silentLogger });
    await expect(nats).rejects.toMatchObject(unauthenticated);

    const redis = new Redis({ host: '127.0.0.1', port: port.redis, retryStrategy: () => null }).on(
      'error',
      () => {},
    );
    await expect(redis.ping()).rejects.toThrow('NOAUTH');
    redis.disconnect();

    const sql = postgres(`postgres://coppice:${ownerToken}@127.0.0.1:${port.postgres}/postgres`);
    await expect(sql`select 1`).rejects.toMatchObject({ code: '28P01' });
    await sql.end();

    const secrets = ['postgres', 'nats', 'redis', 'session-store'].map((name) => stackFile(name, 'secret'));
    expect(secrets.map((path) => statSync(path).mode & 0o777)).toEqual([0o600, 0o600, 0o600, 0o600]);
    for (const path of secrets) expect(cluster.logs()).not.toContain(readFileSync(path, 'utf8').trim());
  });

  test("a service of its own waits for the store, tells a health check so, has the stack's heap, and ends on a refused secret", async () => {
    const env = {
      COPPICE_HEALTH_SOCKET: join(record().socket, '../extra.health'),
      COPPICE_NATS_URL: `nats://127.0.0.1:${ports().nats}`,
      COPPICE_NATS_TOKEN_FILE: stackFile('nats', 'secret'),
      COPPICE_STORE_ADDRESS: `127.0.0.1:${ports()['session-store']}`,
      COPPICE_STORE_TOKEN_FILE: stackFile('session-store', 'secret'),
    };
    const check = () => cluster.cli(['serve', 'turn-runner', '--check'], { env });
    expect(await check()).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("doesn't answer") });

    cluster.freeze('supervisor');
    await cluster.crash('session-store');
    const runner = cluster.spawnCli(['serve', 'turn-runner'], { env });
    await runner.printed('Waiting for the session store');
    expect(await check()).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('Waiting for the session store'),
    });

    cluster.thaw('supervisor');
    const [, servingPid] = /"pid":(\d+)/.exec(await runner.printed('"Ready"'));
    expect(await check()).toMatchObject({ exitCode: 0, stdout: 'healthy\n' });
    const flagsOf = (pid) =>
      execFileSync('ps', ['-ww', '-o', 'args=', '-p', pid], { encoding: 'utf8' }).match(/ --\S+/g);
    expect(flagsOf(servingPid)).toContain(' --min-semi-space-size=64');
    expect(flagsOf(servingPid)).toEqual(flagsOf(String(cluster.pids('turn-runner')[0])));
    runner.process.kill('SIGTERM');
    expect((await runner.result).exitCode).toBe(0);

    const wrongToken = join(cluster.workDir, 'wrong');
    writeFileSync(wrongToken, 'wrong');
    expect(
      await cluster.cli(['serve', 'turn-runner'], { env: { ...env, COPPICE_STORE_TOKEN_FILE: wrongToken } }),
    ).toMatchObject({
      exitCode: 1,
      stderr: expect.stringContaining('See COPPICE_STORE_TOKEN_FILE'),
    });
    await cluster.ready();
  });

  test('kill -9 of the supervisor leaves no orphan, and no command starts an empty database in its place', async () => {
    const { services } = record();
    await cluster.crash('supervisor');
    await untilEnded(services);
    expect(await cluster.cli(['session', 'list'])).toMatchObject({
      exitCode: 7,
      stderr: expect.stringContaining('coppice serve stack'),
    });
  });
}
