import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { startFakeModel } from '@coppice/testing';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { EITHER_MODE, startClusterIn } from './support/world';

const APIS = ['anthropic', 'openai', 'google', 'openai-compatible'];
const ANSWER = 'The note says to water the hazel.';

const mock = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 7 });
let model, dead, cluster;

beforeAll(async () => {
  const hasTheNote = ({ role, content }) => role === 'tool' && content.includes('water the hazel');
  mock.on({ predicate: ({ messages }) => messages.some(hasTheNote) }, { content: ANSWER });
  mock.onMessage('Read the note', { toolCalls: [{ name: 'read', arguments: '{"path":"note.txt"}' }] });
  await mock.start();
  [model, dead] = await Promise.all([startFakeModel({ apiKey: 'right-key' }), startFakeModel()]);

  const providers = { ...model.config.providers, dead: dead.config.providers.fake };
  for (const api of APIS) {
    const baseUrl = `${mock.url}/${api === 'google' ? 'v1beta' : 'v1'}`;
    providers[`mock-${api}`] = { api, baseUrl, apiKeyEnv: 'FAKE_API_KEY' };
  }
  providers.stale = { ...providers.fake, apiKeyEnv: 'STALE_API_KEY' };
  const aws = {
    AWS_ACCESS_KEY_ID: 'id',
    AWS_SECRET_ACCESS_KEY: 'secret',
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: mock.url,
  };
  // A stack's runner has the variables that it was started with, and never a command's.
  const env = { ...model.env, ...aws, STALE_API_KEY: 'wrong-key' };
  const config = { providers, retry: { baseDelayMs: 1 } };
  cluster = await startClusterIn(EITHER_MODE, { config, env });
  // Only now, so that the gateway can't be given its port.
  await dead.stop();
  writeFileSync(join(cluster.workDir, 'note.txt'), 'water the hazel\n');
}, 180_000);
afterAll(() => Promise.all([cluster?.stop(), model?.stop(), mock.stop()]));

// The bundle loads each provider's code on first use, which the tests of the source can't show.
test.each([...APIS.map((api) => `mock-${api}`), 'amazon-bedrock'])(
  'the built product runs a turn with a tool call through %s',
  async (provider) => {
    expect(await cluster.cli(['chat', '--model', `${provider}/coder`, 'Read the note'])).toMatchObject({
      exitCode: 0,
      stdout: `${ANSWER}\n`,
      stderr: expect.stringContaining('read note.txt'),
    });
  },
);

test.each([
  ['a wrong key', 'stale/coder', /refused the API key.*key in (the server's )?STALE_API_KEY/],
  ['a model that the provider lacks', 'fake/nope', /doesn't know the model fake\/nope/],
  ['an unknown provider', 'nobody/coder', /Unknown model "nobody\/coder".* one of: .*fake/],
  ['a dead server', 'dead/coder', /Can't reach the provider dead at http:\S+ \(connect ECONNREFUSED/],
])('chat fails on %s, and names the cause', async (_, name, cause) => {
  const result = await cluster.cli(['chat', '--model', name, 'hello']);
  expect({ ...result }).toEqual({ exitCode: 1, stdout: '', stderr: expect.stringMatching(cause) });
  expect(result.stderr + cluster.logs()).not.toContain('wrong-key');
});

test("doctor, models and login agree on whether a command's key is used", async () => {
  const isUsed = EITHER_MODE === 'embedded';
  const json = async (...args) =>
    (await cluster.cli(['--json', ...args], { env: { GROQ_API_KEY: 'gsk-1' } })).json;
  const [{ checks }, { models }, { providers }] = await Promise.all([
    json('doctor'),
    json('models', 'groq/'),
    json('login', '--list'),
  ]);
  expect({
    doctor: JSON.stringify(checks).includes('GROQ_API_KEY'),
    models: models.find(({ name }) => name.startsWith('groq/')).ready,
    login: providers.some(({ variable }) => variable === 'GROQ_API_KEY'),
  }).toEqual({ doctor: isUsed, models: isUsed, login: isUsed });
});

test('doctor checks each service; with the gateway stopped it names problems, and starts nothing', async () => {
  const json = async (...args) => (await cluster.cli(['--json', ...args])).json;
  model.reset();
  cluster.writeConfig(model.config);
  const healthy = await json('doctor');
  expect(healthy.checks).toContainEqual(
    expect.objectContaining({ status: 'ok', message: expect.stringContaining('turn-runner') }),
  );
  expect(model.requests).toEqual([]);
  expect(await json('gateway', 'stop')).toMatchObject({ running: false, stopped: true });

  cluster.writeConfig({});
  chmodSync(join(cluster.home, 'token'), 0o644);
  const noAwsKeys = { AWS_ACCESS_KEY_ID: undefined, AWS_SECRET_ACCESS_KEY: undefined };
  const { exitCode, stdout } = await cluster.cli(['doctor'], { env: noAwsKeys });
  expect(stdout).toMatch(/problem +home .*token is open to other users.\n +Run: chmod go-rwx /);
  expect(stdout).toMatch(/problem +model .*/);
  expect(exitCode).toBe(1);
  expect(await json('gateway', 'status')).toMatchObject({
    running: false,
    mode: null,
    pid: null,
    services: [],
  });
});
