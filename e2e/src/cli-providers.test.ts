import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LLMock } from '@copilotkit/aimock';
import { startCluster, startFakeModel } from '@coppice/testing';
import { afterAll, beforeAll, expect, test } from '@jest/globals';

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
  const config = { providers, retry: { baseDelayMs: 1 } };
  cluster = await startCluster('embedded', { config, env: model.env });
  // Only now, so that the gateway can't be given its port.
  await dead.stop();
  writeFileSync(join(cluster.workDir, 'note.txt'), 'water the hazel\n');
}, 180_000);
afterAll(() => Promise.all([cluster?.stop(), model?.stop(), mock.stop()]));

// The bundle loads each provider's code on first use, which the tests of the source can't show.
test.each(APIS)('the built product runs a turn with a tool call through %s', async (api) => {
  expect(await cluster.cli(['chat', '--model', `mock-${api}/coder`, 'Read the note'])).toMatchObject({
    exitCode: 0,
    stdout: `${ANSWER}\n`,
    stderr: expect.stringContaining('read note.txt'),
  });
});

test.each([
  ['a wrong key', 'fake/coder', { FAKE_API_KEY: 'wrong-key' }, /refused the API key.*key in FAKE_API_KEY/],
  ['a model that the provider lacks', 'fake/nope', {}, /doesn't know the model fake\/nope/],
  ['an unknown provider', 'nobody/coder', {}, /Unknown model "nobody\/coder".* one of: .*fake/],
  ['a dead server', 'dead/coder', {}, /Can't reach the provider dead at http:\S+ \(connect ECONNREFUSED/],
])('chat fails on %s, and names the cause', async (_, name, env, cause) => {
  const result = await cluster.cli(['chat', '--model', name, 'hello'], { env });
  expect({ ...result }).toEqual({ exitCode: 1, stdout: '', stderr: expect.stringMatching(cause) });
  expect(result.stderr + cluster.logs()).not.toContain('wrong-key');
});
