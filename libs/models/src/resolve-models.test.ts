import { mkdirSync, writeFileSync } from 'node:fs';
import { makeTempDir } from '@coppice/testing/servers';
import { describe, expect, test } from 'vitest';
import { ProblemCode } from '@coppice/protocol';
import { accessWith } from '../test/conversation';
import { listModels } from './list-models';
import { findCredential, keyVariables } from './providers/credentials';
import { defaultModel, resolveModels } from './resolve-models';

const local = { baseUrl: 'http://127.0.0.1:0/v1', models: { 'qwen3:8b': { contextWindow: 32_000 } } };
const problem = (code, words) => expect.objectContaining({ code, message: expect.stringContaining(words) });

test('with no provider there is no default, not even the demo', async () => {
  const access = await accessWith({}, { ANTHROPIC_API_KEY: '' });
  await expect(defaultModel(access)).rejects.toEqual(problem(ProblemCode.NO_MODEL, '--model demo'));
});

test("a local server that doesn't answer is named, and no key is asked for", async () => {
  const access = await accessWith({ providers: { local: { baseUrl: local.baseUrl } } });
  await expect(defaultModel(access)).rejects.toEqual(
    problem(ProblemCode.NO_MODEL, 'Check that its server answers at providers.local.baseUrl'),
  );
});

test.each([
  ['anthropic', 'ANTHROPIC_API_KEY'],
  ['openai', 'OPENAI_API_KEY'],
  ['google', 'GOOGLE_API_KEY'],
  ['openrouter', 'OPENROUTER_API_KEY'],
  ['deepseek', 'DEEPSEEK_API_KEY'],
  ['xai', 'XAI_API_KEY'],
  ['amazon-bedrock', 'AWS_BEARER_TOKEN_BEDROCK'],
])('a key alone chooses a model of %s that the catalogue knows', async (provider, variable) => {
  const access = await accessWith({}, { [variable]: 'key' });
  const [model] = await resolveModels(await defaultModel(access), access);
  expect(model.id.split('/')[0]).toBe(provider);
  expect(model.hasPrices).toBe(true);
});

test("the config's model comes first, then its own providers", async () => {
  const env = { OPENAI_API_KEY: 'key' };
  expect(await defaultModel(await accessWith({ model: 'openai/o3:high', providers: { local } }, env))).toBe(
    'openai/o3:high',
  );
  expect(await defaultModel(await accessWith({ providers: { local } }, env))).toBe('local/qwen3:8b');
});

test('the config overrides the catalogue, and an unlisted model is still tried', async () => {
  const providers = { local, openai: { models: { 'gpt-5': { contextWindow: 5000 } } } };
  const access = await accessWith({ providers }, { OPENAI_API_KEY: 'key' });
  const names = ['openai/gpt-5', 'openai/brand-new', 'local/qwen3:8b:low', 'local/gpt-5'];
  expect(
    await Promise.all(names.map(async (name) => (await resolveModels(name, access))[0].contextWindow)),
  ).toEqual([5000, 128_000, 32_000, 128_000]);
});

test('a key in the environment wins over a saved one', async () => {
  const keyWith = async (env) =>
    (await findCredential('openai', await accessWith({}, env, { openai: 'saved' }))).key;
  expect([await keyWith({ OPENAI_API_KEY: 'exported' }), await keyWith({})]).toEqual(['exported', 'saved']);
});

test('a virtual model gives those of its models that have a key', async () => {
  const virtualModels = { best: ['anthropic/a', 'openai/b', 'local/c'], locked: ['anthropic/a'] };
  const access = await accessWith({ providers: { local }, virtualModels }, { OPENAI_API_KEY: 'key' });
  expect((await resolveModels('best', access)).map(({ id }) => id)).toEqual(['openai/b', 'local/c']);
  await expect(resolveModels('locked', access)).rejects.toEqual(
    problem(ProblemCode.MODEL_AUTH, 'Set ANTHROPIC_API_KEY'),
  );
});

test.each(['gpt-5', 'nobody/m', 'constructor', 'openai/'])('%s is unknown', async (name) => {
  const access = await accessWith({});
  await expect(resolveModels(name, access)).rejects.toEqual(
    problem(ProblemCode.MODEL_UNKNOWN, 'provider/model'),
  );
});

test('key variables include those of the config', async () => {
  const { profile } = await accessWith({ providers: { openai: { apiKeyEnv: 'WORK_KEY' } } });
  expect(keyVariables(profile.config)).toEqual(expect.arrayContaining(['OPENAI_API_KEY', 'WORK_KEY']));
});

describe('credentials that serve other work', () => {
  const env = {
    AWS_ACCESS_KEY_ID: 'id',
    AWS_SECRET_ACCESS_KEY: 'secret',
    AWS_PROFILE: 'work',
    GITHUB_TOKEN: 'token',
    GH_TOKEN: 'token',
    HF_TOKEN: 'token',
    CLOUDFLARE_API_KEY: 'key',
    CLOUDFLARE_ACCOUNT_ID: 'account',
    GOOGLE_CLOUD_API_KEY: 'key',
    GOOGLE_CLOUD_PROJECT: 'project',
    GOOGLE_APPLICATION_CREDENTIALS: 'credentials.json',
  };

  test('choose no provider, and are not kept from commands', async () => {
    const access = await accessWith({}, env);
    await expect(defaultModel(access)).rejects.toEqual(problem(ProblemCode.NO_MODEL, 'No model is chosen'));
    expect(keyVariables(access.profile.config).filter((name) => name in env)).toEqual([]);
  });

  test.each(['amazon-bedrock', 'google-vertex', 'huggingface', 'cloudflare-workers-ai'])(
    'serve %s once it is named',
    async (provider) => {
      expect(await resolveModels(`${provider}/m`, await accessWith({}, env))).toMatchObject([
        { id: `${provider}/m` },
      ]);
    },
  );

  test.each([
    ['amazon-bedrock', { AWS_REGION: 'eu-west-1' }, false],
    ['amazon-bedrock', { AWS_PROFILE: 'plain' }, false],
    ['amazon-bedrock', { AWS_PROFILE: 'work' }, true],
    ['amazon-bedrock', { AWS_ACCESS_KEY_ID: 'id', AWS_SECRET_ACCESS_KEY: 'secret' }, true],
    ['google-vertex', { GOOGLE_CLOUD_PROJECT: 'project' }, false],
  ])('make %s with %j ready: %s', async (provider, variables, ready) => {
    const HOME = makeTempDir();
    mkdirSync(`${HOME}/.aws`);
    writeFileSync(
      `${HOME}/.aws/config`,
      '[profile plain]\nregion=eu-west-1\n[profile work]\nsso_session=work\n',
    );
    const [first] = await listModels(await accessWith({}, { HOME, ...variables }), `${provider}/`);
    expect(first).toMatchObject({
      ready,
      problem: ready ? '' : expect.stringContaining('No cloud credentials'),
    });
  });

  test('choose one if they were saved for it', async () => {
    expect(await defaultModel(await accessWith({}, env, { huggingface: 'saved' }))).toMatch(/^huggingface\//);
  });
});

test.each([
  [
    'azure/gpt-6.1-sol',
    { AZURE_OPENAI_API_KEY: 'key' },
    'Set AZURE_OPENAI_BASE_URL or AZURE_OPENAI_RESOURCE_NAME',
  ],
  ['azure/gpt-6.1-sol', { AZURE_OPENAI_RESOURCE_NAME: 'evil.test/x?' }, 'may hold only letters'],
  [
    'azure/gpt-6.1-sol',
    { AZURE_OPENAI_ENDPOINT: 'https://mine.openai.azure.com/' },
    'Set AZURE_OPENAI_API_KEY',
  ],
  ['cloudflare-workers-ai/m', { CLOUDFLARE_API_KEY: 'key' }, 'Set CLOUDFLARE_ACCOUNT_ID'],
  ['amazon-bedrock/m', {}, 'To use your cloud credentials, set AWS_REGION'],
  ['google-vertex/m', {}, 'To use your cloud credentials, set GOOGLE_CLOUD_PROJECT'],
])('%s with %j says what is missing', async (name, env, words) => {
  await expect(resolveModels(name, await accessWith({}, env))).rejects.toEqual(
    problem(ProblemCode.MODEL_AUTH, words),
  );
});

test('a session is kept under a dearer rate for long contexts, unless the config gives a window', async () => {
  const windows = async (config) => {
    const [model] = await resolveModels(
      'google/gemini-3.1-pro-preview',
      await accessWith(config, { GEMINI_API_KEY: 'key' }),
    );
    return [model.contextWindow, model.basePriceWindow];
  };
  expect(await windows({})).toEqual([1_048_576, 200_000]);
  const models = { 'gemini-3.1-pro-preview': { contextWindow: 900_000 } };
  expect(await windows({ providers: { google: { models } } })).toEqual([900_000, 900_000]);
});

test("a provider of the user's own at a known address has that provider's facts, and a local namesake doesn't", async () => {
  const providers = { hosted: { baseUrl: 'https://api.deepseek.com/v1' }, local };
  const access = await accessWith({ providers });
  expect(await resolveModels('hosted/deepseek-v4-pro', access)).toMatchObject([
    { contextWindow: 1_000_000, hasPrices: true },
  ]);
  expect(await resolveModels('local/deepseek-v4-pro', access)).toMatchObject([
    { contextWindow: 128_000, hasPrices: false },
  ]);
});

test('a search finds every model with all of its words, ready or not, with its window and prices', async () => {
  const found = await listModels(await accessWith({}, { ANTHROPIC_API_KEY: 'key' }), ' SONNET  5.5 ');
  const facts = { contextWindow: 1_000_000, prices: { inputUsd: 2, outputUsd: 10 } };
  expect(found.filter(({ ready }) => ready)).toMatchObject([
    { name: 'anthropic/claude-sonnet-5-5', isDefault: true, ...facts },
  ]);
  expect(found.find(({ name }) => name === 'openrouter/anthropic/claude-sonnet-5.5')).toMatchObject({
    problem: expect.stringContaining('OPENROUTER_API_KEY'),
    ...facts,
  });
  expect(found.filter(({ name }) => !/sonnet-5[.-]5/i.test(name))).toEqual([]);
});

test('a key with no address chooses its provider only if nothing else can be used', async () => {
  const azure = { AZURE_OPENAI_API_KEY: 'key' };
  expect(await defaultModel(await accessWith({}, { ...azure, DEEPSEEK_API_KEY: 'key' }))).toMatch(
    /^deepseek\//,
  );
  expect(await defaultModel(await accessWith({}, azure))).toMatch(/^azure\//);
});
