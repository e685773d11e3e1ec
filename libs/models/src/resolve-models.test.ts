import { expect, test } from '@jest/globals';
import { ProblemCode } from '@coppice/protocol';
import { accessWith } from '../test/conversation';
import { findEndpoint, keyVariables } from './endpoint';
import { defaultModel, resolveModels } from './resolve-models';

const local = { baseUrl: 'http://127.0.0.1:8080/v1', models: { 'qwen3:8b': { contextWindow: 32_000 } } };
const problem = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) });

test('with no provider there is no default, not even the demo', async () => {
  const access = await accessWith({}, { ANTHROPIC_API_KEY: '' });
  expect(() => defaultModel(access)).toThrow(problem(ProblemCode.NO_MODEL, '--model demo'));
});

test.each([
  ['anthropic', 'ANTHROPIC_API_KEY'],
  ['openai', 'OPENAI_API_KEY'],
  ['google', 'GOOGLE_API_KEY'],
  ['openrouter', 'OPENROUTER_API_KEY'],
])('a key alone chooses a model of %s that the catalogue knows', async (provider, variable) => {
  const access = await accessWith({}, { [variable]: 'key' });
  const [model] = resolveModels(defaultModel(access), access);
  expect(model.id.split('/')[0]).toBe(provider);
  expect(model.contextWindow).toBeGreaterThanOrEqual(1_000_000);
});

test("the config's model comes first, then its own providers", async () => {
  const env = { OPENAI_API_KEY: 'key' };
  expect(defaultModel(await accessWith({ model: 'openai/o3:high', providers: { local } }, env))).toBe(
    'openai/o3:high',
  );
  expect(defaultModel(await accessWith({ providers: { local } }, env))).toBe('local/qwen3:8b');
});

test('the config overrides the catalogue, and an unlisted model is still tried', async () => {
  const providers = { local, openai: { models: { 'gpt-5': { contextWindow: 5000 } } } };
  const access = await accessWith({ providers }, { OPENAI_API_KEY: 'key' });
  const names = ['openai/gpt-5', 'openai/brand-new', 'local/qwen3:8b:low', 'local/gpt-5'];
  expect(names.map((name) => resolveModels(name, access)[0].contextWindow)).toEqual([
    5000, 128_000, 32_000, 128_000,
  ]);
});

test('a key in the environment wins over a saved one', async () => {
  const keyWith = async (env) => findEndpoint('openai', await accessWith({}, env, { openai: 'saved' })).key;
  expect([await keyWith({ OPENAI_API_KEY: 'exported' }), await keyWith({})]).toEqual(['exported', 'saved']);
});

test('a virtual model gives those of its models that have a key', async () => {
  const virtualModels = { best: ['anthropic/a', 'openai/b', 'local/c'], locked: ['anthropic/a'] };
  const access = await accessWith({ providers: { local }, virtualModels }, { OPENAI_API_KEY: 'key' });
  expect(resolveModels('best', access).map(({ id }) => id)).toEqual(['openai/b', 'local/c']);
  expect(() => resolveModels('locked', access)).toThrow(
    problem(ProblemCode.MODEL_AUTH, 'Set ANTHROPIC_API_KEY'),
  );
});

test.each(['gpt-5', 'nobody/m', 'constructor', 'openai/'])('%s is unknown', async (name) => {
  const access = await accessWith({});
  expect(() => resolveModels(name, access)).toThrow(problem(ProblemCode.MODEL_UNKNOWN, 'provider/model'));
});

test('key variables include those of the config', async () => {
  const { profile } = await accessWith({ providers: { openai: { apiKeyEnv: 'WORK_KEY' } } });
  expect(keyVariables(profile.config)).toEqual(expect.arrayContaining(['OPENAI_API_KEY', 'WORK_KEY']));
});
