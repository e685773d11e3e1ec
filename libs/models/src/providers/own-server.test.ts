import { randomUUID } from 'node:crypto';
import { afterEach, beforeAll, expect, test, vi } from 'vitest';
import { ProblemCode } from '@coppice/protocol';
import { accessWith, startRecorder } from '../../test/conversation';
import { defaultModel, listModels, resolveModels } from '..';

// A server gets two seconds to answer, which a busy machine can miss. Every server here answers.
beforeAll(() => void vi.spyOn(AbortSignal, 'timeout').mockImplementation(() => new AbortController().signal));

let server;
afterEach(() => server.stop());

/** Answers each path with JSON, as the servers' manuals show it. */
async function serve(routes, config = (url) => ({ providers: { local: { baseUrl: `${url}/v1` } } })) {
  // Windows are cached by address, and a server may get the port of an earlier one.
  const ownPath = `/${randomUUID()}`;
  server = await startRecorder(({ url, body }, response) => {
    const route = routes[url.replace(ownPath, '').split('?')[0]];
    if (!route) return void response.writeHead(404).end('Not Found');
    response.end(JSON.stringify(typeof route === 'function' ? route(body) : route));
  });
  return accessWith(config(server.url + ownPath));
}

const windowOf = async (name, access, options?) =>
  (await resolveModels(name, access, options))[0].contextWindow;
const list = (...data) => ({ object: 'list', data });
const llamaCpp = (n_ctx) => ({
  '/v1/models': list({ id: 'coder', meta: { n_ctx_train: 262_144 } }),
  '/props': { default_generation_settings: { n_ctx } },
});
const vllm = (max_model_len) => ({ '/v1/models': list({ id: 'coder', max_model_len }) });
const lmStudio = (loaded_context_length) => ({
  '/v1/models': list({ id: 'coder' }),
  '/api/v0/models': list({ id: 'coder', max_context_length: 262_144, loaded_context_length }),
});
const ollama = (context_length) => ({
  '/v1/models': list({ id: 'coder:latest' }),
  '/api/ps': { models: [{ name: 'coder:latest', context_length }] },
});
const SERVERS = [
  ['llama.cpp', llamaCpp, '`-c 32768`'],
  ['vLLM', vllm, '--max-model-len'],
  ['LM Studio', lmStudio, 'Context Length'],
  ['Ollama', ollama, 'OLLAMA_CONTEXT_LENGTH'],
];

test.each(SERVERS)('%s is asked for its window, once for many steps', async (_, routes) => {
  const access = await serve(routes(49_152));
  expect(await windowOf('local/coder', access)).toBe(49_152);
  const asked = server.requests.length;
  expect([await windowOf('local/coder', access), server.requests.length]).toEqual([49_152, asked]);
});

test.each(SERVERS)(
  '%s with too small a window is refused, until that is changed',
  async (_, routesWith, setting) => {
    const routes = routesWith(4096);
    const access = await serve(routes);
    await expect(windowOf('local/coder', access)).rejects.toMatchObject({
      code: ProblemCode.BAD_CONFIG,
      message: expect.stringMatching(new RegExp(`a window of 4096 tokens.*${setting}`)),
    });
    Object.assign(routes, routesWith(32_768));
    expect(await windowOf('local/coder', access)).toBe(32_768);
  },
);

test("Ollama loads the model to tell its window, but only for a request, and the config can't exceed it", async () => {
  const running = [];
  const routes = {
    '/api/ps': () => ({ models: running }),
    '/api/generate': ({ model }) => (running.push({ name: model, context_length: 16_384 }), { done: true }),
  };
  const models = { 'coder:8b': { contextWindow: 64_000 } };
  const access = await serve(routes, (url) => ({ providers: { ollama: { baseUrl: `${url}/v1`, models } } }));
  expect([await windowOf('ollama/coder:8b', access), running]).toEqual([64_000, []]);
  expect(await windowOf('ollama/coder:8b', access, { load: new AbortController().signal })).toBe(16_384);
});

test('another server is not asked if the config gives the window', async () => {
  const models = { coder: { contextWindow: 20_000 } };
  const access = await serve(llamaCpp(49_152), (url) => ({
    providers: { local: { baseUrl: `${url}/v1`, models } },
  }));
  expect([await windowOf('local/coder', access), server.requests]).toEqual([20_000, []]);
});

test.each([[{}], [{ '/v1/models': 'text', '/props': [], '/api/ps': { models: 3 } }], [vllm(-1)]])(
  'a server that says nothing usable has the usual window, case %#',
  async (routes) => expect(await windowOf('local/coder', await serve(routes))).toBe(128_000),
);

test("a server's models are offered, and with nothing else its first is the default", async () => {
  const access = await serve({
    '/v1/models': list({ id: 'big', max_model_len: 65_536 }, { id: 'b' }, { id: 'bad\u001b[0m' }),
  });
  expect(await defaultModel(access)).toBe('local/big');
  expect(await listModels(access)).toMatchObject([
    { name: 'local/big', ready: true, isDefault: true, contextWindow: 65_536 },
    { name: 'local/b', ready: true, contextWindow: 0 },
    { name: 'demo' },
  ]);
});

test('Ollama needs no config, and is found where OLLAMA_HOST says', async () => {
  await serve(ollama(32_768));
  const access = await accessWith({}, { OLLAMA_HOST: new URL(server.url).host });
  expect(await listModels(access, 'coder:')).toContainEqual(
    expect.objectContaining({ name: 'ollama/coder:latest', ready: true }),
  );
});

test('a virtual model does without a member whose window is too small', async () => {
  const config = (url) => ({
    providers: { local: { baseUrl: `${url}/v1` } },
    virtualModels: { best: ['openai/gpt-5.2', 'local/coder'] },
  });
  const access = { ...(await serve(ollama(4096), config)), env: { OPENAI_API_KEY: 'key' } };
  expect(await resolveModels('best', access)).toMatchObject([{ id: 'openai/gpt-5.2' }]);
});

test("a server under a built-in provider's name has its own window, no prices, and no key that serves other work", async () => {
  const access = await serve(llamaCpp(16_000), (url) => ({
    providers: { huggingface: { baseUrl: `${url}/v1` } },
  }));
  const models = await resolveModels('huggingface/moonshotai/Kimi-K3', {
    ...access,
    env: { HF_TOKEN: 'token' },
  });
  expect(models).toMatchObject([{ contextWindow: 16_000, hasPrices: false }]);
  expect(server.requests.filter(({ headers }) => headers.authorization)).toEqual([]);
});
