import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ProblemCode, StopReason } from '@coppice/protocol';
import { startFakeModel } from '@coppice/testing';
import { replyText } from '@coppice/thread';
import { ask, assistant, callsOf, modelWith, result, startRecorder, user } from '../test/conversation';

let fake;
let model;

beforeAll(async () => {
  fake = await startFakeModel({ apiKey: 'right-key', models: ['coder', 'deepseek-chat', 'kimi-k2'] });
  model = await modelWith(fake.config, fake.env);
});
afterEach(() => {
  expect(fake.refusals).toEqual([]);
  fake.reset();
});
afterAll(() => fake.stop());

describe('a reply', () => {
  test('has its reasoning, text, usage and cost', async () => {
    const usage = { inputTokens: 1000, cachedTokens: 400, outputTokens: 50 };
    fake.replyWith({ reasoning: ['Hm', 'm'], text: ['Hel', 'lo'], usage });
    expect(await ask(model)).toMatchObject({
      thoughts: ['Hm', 'm'],
      texts: ['Hel', 'lo'],
      message: {
        parts: [{ part: { reasoning: 'Hmm' } }, { part: { text: 'Hello' }, incomplete: false }],
        usage: { inputTokens: 600, cacheReadTokens: 400, outputTokens: 50, costUsd: 0.0015 },
      },
    });
  });

  test('is never streamed with half of a surrogate pair', async () => {
    fake.replyWith({ text: ['a\ud83d', '\ude00b', '\ude00', 'c\ud83d'] });
    const { texts, message } = await ask(model, [user('a\0b\ud800')], { instructions: '\udc00' });
    expect(texts).toEqual(['a', '😀b', '\uFFFD', 'c']);
    expect(replyText(message)).toBe(texts.join(''));
  });

  test('has calls with ids of their own, and arguments as they were written', async () => {
    fake.callTools([
      { id: 'same', name: 'read', arguments: '{"path":' },
      { id: 'same', name: 'read', arguments: { path: 'b' } },
    ]);
    const calls = callsOf((await ask(model)).message);
    expect(calls.map((call) => call.arguments).sort()).toEqual(['{"path":', '{"path":"b"}'].sort());
    expect(new Set(calls.map(({ id }) => id)).size).toBe(2);
  });

  test.each([
    ['length', StopReason.LENGTH],
    ['early', StopReason.FAILED],
    ['drop', StopReason.FAILED],
  ])('that is cut (%s) holds no call', async (end, stopReason) => {
    fake.callTools([{ name: 'read', arguments: { path: 'a' } }], { text: 'Reading', end });
    const { message, problem, texts } = await ask(model);
    expect([message.stopReason, callsOf(message), replyText(message)]).toEqual([
      stopReason,
      [],
      texts.join(''),
    ]);
    expect(problem?.retryable).toBe(end === 'length' ? undefined : true);
  });

  test('that is stopped keeps its text, and hangs up', async () => {
    const held = fake.holdAfter('So far');
    const stop = new AbortController();
    const { message, problem } = await ask(model, undefined, {
      io: { signal: stop.signal, onText: () => stop.abort() },
    });
    expect([message.stopReason, replyText(message), problem]).toEqual([
      StopReason.STOPPED,
      'So far',
      undefined,
    ]);
    expect(message.usage.costUsd).toBeGreaterThan(0);
    expect(message.usage.estimatedReplies).toBe(1);
    await held.closed;
  });

  test('that breaks off before its usage has an estimate, with what was likely cached', async () => {
    fake.replyWith({ text: 'Hi', usage: { inputTokens: 1000, cachedTokens: 400, outputTokens: 50 } });
    const context = [user('hi'), assistant((await ask(model)).message), user('x'.repeat(4000))];
    fake.dropAfter('y'.repeat(400));
    const { usage } = (await ask(model, context)).message;
    expect(usage).toMatchObject({
      cacheReadTokens: 1000,
      inputTokens: 1062,
      outputTokens: 100,
      estimatedReplies: 1,
    });
    expect(context[1].body.kind.assistantMessage.usage.estimatedReplies).toBeUndefined();
    expect(usage.costUsd).toBeGreaterThan(0);

    fake.failWith({ status: 500, message: 'Down' });
    expect((await ask(model, context)).message.usage).toMatchObject({ inputTokens: 0, costUsd: 0 });
  });

  test.each([['Half'], [undefined]])('that stalls after %j times out', async (opening) => {
    // A server of its own, since on a busy machine the time may be up before the request has arrived.
    const quiet = await startFakeModel();
    quiet.holdAfter(opening);
    const { problem } = await ask(await modelWith(quiet.config), undefined, { io: { stallTimeoutMs: 200 } });
    expect(problem).toMatchObject({
      code: ProblemCode.MODEL_STALLED,
      retryable: true,
      message: expect.stringContaining('0.2 s'),
    });
    await quiet.stop();
  });
});

describe('a history', () => {
  async function afterCall(name, id?) {
    const maker = await modelWith(fake.config, fake.env, name);
    fake.callTools([{ id, name: 'read', arguments: { path: 'a' } }]);
    const { message } = await ask(maker);
    return [user('hi'), assistant(message), result({ callId: callsOf(message)[0].id, text: 'A' })];
  }
  async function sentTo(name, context) {
    fake.replyWith('Fine');
    expect((await ask(await modelWith(fake.config, fake.env, name), context)).problem).toBeUndefined();
    return fake.lastRequest.messages;
  }

  test('has the user and the model take turns, whatever came between', async () => {
    const context = [user('first'), ...(await afterCall('fake/coder')), user('stop that'), user('do this')];
    expect((await sentTo('fake/coder', context)).map(({ role, text }) => `${role}: ${text}`)).toEqual([
      'user: first\n\nhi',
      'assistant: ',
      'tool: A',
      'assistant: (Pausing to read the next message.)',
      'user: stop that\n\ndo this',
    ]);
  });

  test("gives DeepSeek an empty reasoning for another model's call, and gives other models none", async () => {
    const context = await afterCall('fake/coder');
    await sentTo('fake/deepseek-chat', context);
    expect(fake.lastRequest.body.messages[2].reasoning_content).toBe('');
    await sentTo('fake/coder', context);
    expect(fake.lastRequest.body.messages[2]).not.toHaveProperty('reasoning_content');
  });

  test("gives Kimi its own ids back, and ids of that form for another model's calls", async () => {
    const own = await afterCall('fake/kimi-k2', 'functions.read:7');
    const context = [...own, ...(await afterCall('fake/coder')), ...own];
    const idsIn = (messages) => messages.flatMap(({ callId }) => callId ?? []);
    expect(idsIn(await sentTo('fake/kimi-k2', context))).toEqual([
      'functions.read:7',
      'functions.read:1',
      'functions.read:2',
    ]);
    expect(idsIn(await sentTo('fake/coder', own))).toEqual(['c00000000']);
  });
});

describe('a failure', () => {
  test('with a wrong key says where the key came from, and never repeats it', async () => {
    const { problem } = await ask(await modelWith(fake.config, { FAKE_API_KEY: 'wrong-secret' }));
    expect(problem).toEqual({
      code: ProblemCode.MODEL_AUTH,
      retryable: false,
      message:
        'The provider fake refused the API key (HTTP 401: Incorrect API key provided: (hidden)). ' +
        'Check the key in FAKE_API_KEY. Correct it, or unset it and run `coppice login fake`.',
    });
  });

  test('with an unknown model names it', async () => {
    const { problem } = await ask(await modelWith(fake.config, fake.env, 'fake/nope'));
    expect(problem).toMatchObject({
      code: ProblemCode.MODEL_UNKNOWN,
      message: expect.stringContaining("doesn't know the model fake/nope"),
    });
  });

  test.each(['anthropic', 'openai', 'google', 'openai-compatible'])(
    'with a dead %s server names its address',
    async (api) => {
      const dead = await startFakeModel();
      await dead.stop();
      const { problem } = await ask(
        await modelWith({ model: 'mine/m', providers: { mine: { api, baseUrl: dead.baseUrl } } }),
      );
      expect(problem).toMatchObject({ code: ProblemCode.MODEL_UNAVAILABLE, retryable: true });
      expect(problem.message).toContain(
        `Can't reach the provider mine at ${dead.baseUrl} (connect ECONNREFUSED`,
      );
    },
  );

  test('carries Retry-After, and is not retried here', async () => {
    fake.failWith({ status: 429, retryAfterSeconds: 7 });
    expect(await ask(model)).toMatchObject({
      problem: { code: ProblemCode.MODEL_RATE_LIMITED },
      retryAfterMs: 7000,
    });
    expect(fake.requests).toHaveLength(1);
  });

  test.each([
    [429, 'Limit', 'subscription_sharing_usage_limit_exceeded', true],
    [429, 'Quota exceeded: GenerateRequestsPerDayPerProjectPerModel', undefined, true],
    [429, 'Quota exceeded: GenerateRequestsPerDayPerProjectPerModel, limit: 0', undefined, false],
    [429, 'You exceeded your current quota', 'insufficient_quota', false],
    [402, 'Insufficient credits', undefined, false],
  ])('%i "%s" says whether it is a limit that resets', async (status, message, code, isUsageLimit) => {
    fake.failWith({ status, message, code });
    expect(await ask(model)).toMatchObject({ problem: { code: ProblemCode.MODEL_REFUSED }, isUsageLimit });
  });

  test('carries the time at which its text says that a usage limit ends', async () => {
    const message =
      'You have reached your specified API usage limits. You will regain access on 2999-02-01 at 00:00 UTC.';
    fake.failWith({ status: 400, message });
    const { isUsageLimit, retryAfterMs } = await ask(model);
    const end = new Date(Date.now() + retryAfterMs + 60_000).toISOString();
    expect([isUsageLimit, end.slice(0, 13)]).toEqual([true, '2999-02-01T00']);
  });

  test('in the middle of a stream keeps the text before it', async () => {
    fake.holdAfter('Half').release({ failure: { status: 500, message: 'Overloaded' } });
    const { message, problem } = await ask(model);
    expect(replyText(message)).toBe('Half');
    expect(problem).toMatchObject({ retryable: true, message: expect.stringContaining('Overloaded') });
  });

  test.each([
    [429, 'You exceeded your current quota', 'MODEL_REFUSED', false, 'insufficient_quota'],
    [400, 'Your credit balance is too low', 'MODEL_REFUSED', false, undefined],
    [
      429,
      'Too many tokens a minute; see your plan and billing details',
      'MODEL_RATE_LIMITED',
      true,
      undefined,
    ],
    [400, 'API key not valid. Please pass a valid API key.', 'MODEL_AUTH', false, undefined],
    [400, 'prompt is too long: 210000 tokens > 200000 maximum', 'MODEL_CONTEXT_OVERFLOW', false, undefined],
    [400, 'Prompt too long', 'MODEL_CONTEXT_OVERFLOW', false, undefined],
    [400, 'Your request exceeded model token limit: 262144', 'MODEL_CONTEXT_OVERFLOW', false, undefined],
    [
      400,
      'Input length 9 exceeds the maximum allowed input length',
      'MODEL_CONTEXT_OVERFLOW',
      false,
      undefined,
    ],
    [400, 'Range of input length should be [1, 30720]', 'MODEL_CONTEXT_OVERFLOW', false, undefined],
    [400, 'Too much', 'MODEL_CONTEXT_OVERFLOW', false, 'context_length_exceeded'],
    [
      400,
      'messages.1.content.0: Invalid `signature` in `thinking` block',
      'MODEL_BAD_SIGNATURE',
      false,
      undefined,
    ],
    [400, 'Corrupted thought signature.', 'MODEL_BAD_SIGNATURE', false, undefined],
    [400, 'No', 'MODEL_BAD_SIGNATURE', false, 'invalid_encrypted_content'],
    [400, 'Unsupported parameter', 'MODEL_REFUSED', false, undefined],
    [429, 'Limit', 'MODEL_REFUSED', false, 'subscription_sharing_usage_limit_exceeded'],
    [403, 'Not eligible', 'MODEL_REFUSED', false, 'subscription_sharing_user_not_eligible'],
    [500, 'tools param requires --jinja flag', 'MODEL_REFUSED', false, undefined],
    [529, 'Overloaded', 'MODEL_UNAVAILABLE', true, undefined],
  ])('%i "%s" is %s', async (status, message, kind, retryable, code) => {
    fake.failWith({ status, message, code });
    expect((await ask(model)).problem).toEqual({
      code: ProblemCode[kind],
      retryable,
      message: expect.stringContaining(message),
    });
  });
});

describe('a proxy', () => {
  let proxy;
  const tunnels = [];

  beforeAll(async () => {
    proxy = await startRecorder((_, response) => response.writeHead(502).end('The proxy got it'));
    proxy.server.on('connect', ({ url }, socket) => {
      tunnels.push(url);
      socket.end('HTTP/1.1 403 Forbidden\r\n\r\n');
    });
  });
  afterAll(() => proxy.stop());

  test('in HTTPS_PROXY is asked for a tunnel', async () => {
    const config = {
      model: 'mine/m',
      providers: {
        mine: { baseUrl: fake.baseUrl.replace('http', 'https'), models: { m: { contextWindow: 32_000 } } },
      },
    };
    const { problem } = await ask(await modelWith(config, { HTTPS_PROXY: proxy.url }));
    expect(tunnels).toEqual([new URL(fake.baseUrl).host]);
    expect(problem.message).toMatch(/Can't reach.*Proxy response \(403\)/);
  });

  test('in http_proxy gets plain requests, unless NO_PROXY names the host', async () => {
    const env = { ...fake.env, http_proxy: new URL(proxy.url).host };
    expect((await ask(await modelWith(fake.config, env))).problem.message).toContain('The proxy got it');
    fake.replyWith('Direct');
    expect((await ask(await modelWith(fake.config, { ...env, NO_PROXY: '127.0.0.1' }))).texts).toEqual([
      'Direct',
    ]);
  });
});
