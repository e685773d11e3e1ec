import { once } from 'node:events';
import { readFileSync, statSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { findGateway, stopGateway } from '@coppice/client/launch';
import { isRunning } from '@coppice/profile/gateway-record';
import { findHome } from '@coppice/profile/home';
import { credentials, status } from '@grpc/grpc-js';
import { generate } from 'selfsigned';
import { afterAll, beforeAll, expect, test } from 'vitest';
import {
  callEach,
  each,
  expectOnlyTheTokenToGetIn,
  HEALTH,
  INTERNAL,
  OF_STORE,
  PUBLIC,
  REFUSED,
} from '../support/bare-calls';

function spansOf({ body }) {
  return JSON.parse(body).resourceSpans.flatMap(({ resource, scopeSpans }) => {
    const service = resource.attributes.find(({ key }) => key === 'service.name').value.stringValue;
    return scopeSpans.flatMap(({ spans }) => spans.map((span) => ({ ...span, service })));
  });
}

/** Starts the stack again, with TLS in its config and an OTLP/HTTP collector. The last test stops it. */
export function testSecuredStack(world) {
  const exports = [];
  const collector = createServer(async (request, response) => {
    exports.push({ url: request.url, body: await text(request) });
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
  });
  let cluster, security;

  beforeAll(async () => {
    ({ cluster } = world);
    await stopGateway(findHome(cluster.env));
    await once(collector.listen(0, '127.0.0.1'), 'listening');
    Object.assign(cluster.env, {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
    });
    world.configure({ gateway: { port: 0, tls: { cert: 'cert.pem', key: 'key.pem' } } });
    const pems = await generate([{ name: 'commonName', value: 'localhost' }], { algorithm: 'sha256' });
    writeFileSync(join(cluster.home, 'profiles/default/cert.pem'), pems.cert);
    writeFileSync(join(cluster.home, 'profiles/default/key.pem'), pems.private);
    security = credentials.createSsl(Buffer.from(pems.cert));
    await cluster.start();
  });
  afterAll(() => void collector.close());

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

  test('it stops cleanly, and one trace spans the gateway, the store and the runner, and holds no text', async () => {
    writeFileSync(join(cluster.workDir, 'confidential.txt'), 'confidential contents');
    world.model.callTools([{ name: 'read', arguments: { path: 'confidential.txt' } }]);
    world.model.replyWith('A confidential answer');
    const { json } = await cluster.cli(['chat', '--json', 'A confidential task']);
    expect(json).toMatchObject({ outcome: 'completed' });

    // A service exports its last spans before it exits.
    const { services } = findGateway(findHome(cluster.env));
    const logged = cluster.logs().length;
    expect((await cluster.cli(['gateway', 'stop'])).exitCode).toBe(0);
    expect(services.filter(isRunning)).toEqual([]);
    expect(cluster.logs().slice(logged)).not.toMatch(/"level":"(warn|error)"/);

    expect(new Set(exports.map(({ url }) => url))).toEqual(new Set(['/v1/traces']));
    expect(JSON.stringify(exports)).not.toContain('confidential');

    const spans = exports.flatMap(spansOf);
    const lineageOf = (span) => {
      const parent = spans.find(
        ({ traceId, spanId }) => traceId === span.traceId && spanId === span.parentSpanId,
      );
      return [...(parent ? lineageOf(parent) : []), `${span.service}: ${span.name}`];
    };
    const run = [
      'gateway: coppice.v1.InputService/SubmitInput',
      'session-store: coppice.v1.InputService/SubmitInput',
      'turn-runner: execute run',
    ];
    expect(spans.map(lineageOf)).toEqual(
      expect.arrayContaining([
        [...run, 'turn-runner: chat fake/coder'],
        [...run, 'turn-runner: execute_tool read'],
        [...run, expect.stringMatching(/^session-store: coppice\.v1\.WorkerStoreService\//)],
      ]),
    );
  });
}
