import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { startCluster, startFakeModel } from '@coppice/testing';
import { expect, test } from 'vitest';

/** Runs a turn with one tool call, and returns all that an OTLP/HTTP collector had got once Coppice stopped. */
async function exportsOfATurn(mode, env = {}) {
  const exports = [];
  const collector = createServer(async (request, response) => {
    exports.push({ url: request.url, body: await text(request) });
    response.writeHead(200, { 'content-type': 'application/json' }).end('{}');
  });
  await once(collector.listen(0, '127.0.0.1').unref(), 'listening');
  const model = await startFakeModel();
  const cluster = await startCluster(mode, {
    config: model.config,
    env: {
      OTEL_EXPORTER_OTLP_ENDPOINT: `http://127.0.0.1:${collector.address().port}`,
      OTEL_EXPORTER_OTLP_PROTOCOL: 'http/json',
      ...env,
    },
  });
  try {
    writeFileSync(join(cluster.workDir, 'confidential.txt'), 'confidential contents');
    model.callTools([{ name: 'read', arguments: { path: 'confidential.txt' } }]);
    model.replyWith('A confidential answer');
    const { json } = await cluster.cli(['chat', '--json', 'A confidential task']);
    expect(json).toMatchObject({ outcome: 'completed' });
  } finally {
    // A service exports its last spans before it exits.
    await cluster.stop();
    await model.stop();
    collector.close();
  }
  return exports;
}

function spansOf({ body }) {
  return JSON.parse(body).resourceSpans.flatMap(({ resource, scopeSpans }) => {
    const service = resource.attributes.find(({ key }) => key === 'service.name').value.stringValue;
    return scopeSpans.flatMap(({ spans }) => spans.map((span) => ({ ...span, service })));
  });
}

test('on the stack, one trace spans the gateway, the store and the runner, and holds no text', async () => {
  const exports = await exportsOfATurn('stack');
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
}, 180_000);

test('with the exporter set to none, nothing reaches a collector that is named', async () => {
  expect(await exportsOfATurn('embedded', { OTEL_TRACES_EXPORTER: 'none' })).toEqual([]);
}, 180_000);
