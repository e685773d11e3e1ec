import { once } from 'node:events';
import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { WorkerStoreServiceDefinition } from '@coppice/protocol';
import { expect, test } from 'vitest';
import {
  bind,
  bindBatches,
  connectInProcess,
  connectRemote,
  createLogger,
  currentTraceparent,
  serveRpc,
  SERVICE_ATTRIBUTE,
  startTracing,
  traced,
  withTraceparent,
} from '../index';
import { bindTestService, TestDefinition } from '../rpc/test-service';
import { tracingRequested } from './start-tracing';

test.each([
  [{}, false],
  [{ OTEL_SERVICE_NAME: 'x', OTEL_EXPORTER_OTLP_ENDPOINT: '' }, false],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x' }, true],
  [{ OTEL_EXPORTER_OTLP_TRACES_ENDPOINT: 'x' }, true],
  [{ OTEL_TRACES_EXPORTER: 'console' }, true],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_TRACES_EXPORTER: 'none' }, false],
  [{ OTEL_EXPORTER_OTLP_ENDPOINT: 'x', OTEL_SDK_DISABLED: 'TRUE' }, false],
])('%j asks for traces: %s', (environment, expected) => {
  expect(tracingRequested(environment)).toBe(expected);
});

test('with tracing off the work just runs', async () => {
  expect(await withTraceparent('junk', () => traced('turn', {}, async () => currentTraceparent()))).toBe('');
});

test('one trace crosses gRPC, a batch, a stream, a call in process and a stored traceparent', async () => {
  const spans = [];
  const paths = new Set();
  const collector = createServer(async (request, response) => {
    paths.add(request.url);
    const { resourceSpans } = await json(request);
    spans.push(...resourceSpans.flatMap((resource) => resource.scopeSpans.flatMap((scope) => scope.spans)));
    response.setHeader('connection', 'close').end('{}');
  })
    .listen(0, '127.0.0.1')
    .unref();
  await once(collector, 'listening');
  for (const name of Object.keys(process.env)) if (name.startsWith('OTEL_')) delete process.env[name];
  process.env.OTEL_EXPORTER_OTLP_ENDPOINT = `http://127.0.0.1:${collector.address().port}`;
  process.env.OTEL_EXPORTER_OTLP_PROTOCOL = 'http/json';
  const tracing = await startTracing('embedded');

  const logged = [];
  const logFor = (name) => createLogger(name, { write: (line) => void logged.push(JSON.parse(line)) });
  const storeLog = logFor('session-store');
  let stored;
  const storeService = {
    async claimRun() {
      stored = currentTraceparent();
      storeLog.info('claimed');
      return {};
    },
    renewLeases: async () => ({}),
    readInstructions: async () => ({}),
  };
  const store = connectInProcess([bind(WorkerStoreServiceDefinition, storeService)], storeLog).client(
    WorkerStoreServiceDefinition,
  );
  const binding = bindTestService({
    async *download() {
      yield {};
      await store.claimRun({});
      await store.renewLeases({});
    },
  });
  const bindings = [binding, bindBatches([binding], logFor('gateway'))];
  const options = { bindings, address: '127.0.0.1:0', authenticate() {}, async check() {} };
  const server = await serveRpc({ ...options, log: logFor('gateway') });
  const gateway = connectRemote({
    address: server.address,
    token: 'secret',
    peer: 'gateway',
    batchedMethods: ['unary'],
  });

  await traced('client', { [SERVICE_ATTRIBUTE]: 'cli' }, async () => {
    await gateway.client(TestDefinition).unary({});
    const call = (name) => traced(name, {}, () => gateway.client(TestDefinition).unary({}));
    await Promise.all([call('first of a batch'), call('second of a batch')]);
    for await (const response of gateway.client(TestDefinition).download({}))
      expect(response.draftId).toBe(0);
    expect([withTraceparent('', currentTraceparent), withTraceparent('junk', currentTraceparent)]).toEqual([
      '',
      '',
    ]);
  });
  const turn = () => traced('turn', { [SERVICE_ATTRIBUTE]: 'turn-runner' }, tool);
  const tool = () => traced('tool', {}, () => Promise.reject(new Error('no such file'))).catch(() => {});
  await withTraceparent(stored, turn);
  await gateway.check();
  await store.readInstructions({});
  gateway.close();
  await server.stop();
  await tracing.stop();
  collector.close();

  const described = spans.map(({ name, parentSpanId, attributes }) => [
    name,
    attributes.find(({ key }) => key === SERVICE_ATTRIBUTE).value.stringValue,
    spans.find(({ spanId }) => spanId === parentSpanId)?.name,
  ]);
  expect(described.sort()).toEqual([
    ['client', 'cli', undefined],
    ['coppice.test.Test/Download', 'gateway', 'client'],
    ['coppice.test.Test/Unary', 'gateway', 'client'],
    ['coppice.test.Test/Unary', 'gateway', 'first of a batch'],
    ['coppice.test.Test/Unary', 'gateway', 'second of a batch'],
    ['coppice.v1.WorkerStoreService/ClaimRun', 'session-store', 'coppice.test.Test/Download'],
    ['first of a batch', 'cli', 'client'],
    ['second of a batch', 'cli', 'client'],
    ['tool', 'turn-runner', 'turn'],
    ['turn', 'turn-runner', 'coppice.v1.WorkerStoreService/ClaimRun'],
  ]);
  expect([...new Set(spans.map(({ traceId }) => traceId))]).toEqual([logged[0].traceId]);
  expect(spans.find(({ name }) => name === 'tool').status).toEqual({ code: 2, message: 'no such file' });
  expect([...paths]).toEqual(['/v1/traces']);
});
