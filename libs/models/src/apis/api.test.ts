import { LLMock } from '@copilotkit/aimock';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from 'vitest';
import { AssistantMessage, ProblemCode, StopReason } from '@coppice/protocol';
import { replyText } from '@coppice/thread';
import { ask, assistant, callsOf, modelWith, result, startRecorder, user } from '../../test/conversation';

const CLAUDE = 'anthropic/claude-haiku-4-5';
const GPT = 'openai/gpt-5.2';
const GEMINI = 'google/gemini-3-flash-preview';
const COMPATIBLE = 'local/coder';
const ANSWER = 'The file says hello 😀 and little else.';

const mock = new LLMock({ port: 0, host: '127.0.0.1', chunkSize: 7 });
let wire;
let rewrite;

beforeAll(async () => {
  mock.on({ predicate: ({ messages }) => messages.some(({ role }) => role === 'tool') }, { content: ANSWER });
  mock.onMessage('think', { content: 'Done.', reasoning: 'Let me see.', reasoningSignature: 'signed-123' });
  mock.onMessage('read', { toolCalls: [{ name: 'read', arguments: '{"path":"a.txt"}' }] });
  mock.onMessage('hi', { content: ANSWER, usage: { input_tokens: 1000, output_tokens: 100 } });
  await mock.start();
  // The mock's own journal translates requests, and these tests are about their exact form.
  wire = await startRecorder(async ({ url, method, body }, response) => {
    if (method === 'GET') return void response.writeHead(404).end();
    const answer = await fetch(mock.url + url, { method: 'POST', body: JSON.stringify(body) });
    response
      .writeHead(answer.status, { 'content-type': 'text/event-stream' })
      .end(rewrite(await answer.text()));
  });
});
beforeEach(() => void (rewrite = (stream) => stream));
afterAll(() => Promise.all([mock.stop(), wire.stop()]));

const model = (name) =>
  modelWith(
    {
      providers: {
        local: {
          baseUrl: `${wire.url}/v1`,
          apiKeyEnv: 'LOCAL_KEY',
          models: { coder: { contextWindow: 32_000 } },
        },
        openai: { headers: { 'X-Team': 'blue' } },
      },
    },
    {
      ANTHROPIC_BASE_URL: wire.url,
      OPENAI_BASE_URL: `${wire.url}/v1/`,
      GOOGLE_GEMINI_BASE_URL: wire.url,
      ANTHROPIC_API_KEY: 'key-a',
      OPENAI_API_KEY: 'key-o',
      GEMINI_API_KEY: 'key-g\r\n',
      LOCAL_KEY: 'key-l',
    },
    name,
  );
const sent = () => wire.requests.at(-1);

describe.each([
  [CLAUDE, { 'x-api-key': 'key-a' }],
  [GPT, { authorization: 'Bearer key-o', 'x-team': 'blue' }],
  [GEMINI, { 'x-goog-api-key': 'key-g' }],
  [COMPATIBLE, { authorization: 'Bearer key-l' }],
])('%s', (name, headers) => {
  test('calls a tool, takes its result, and streams the answer', async () => {
    const context = [user('read a.txt')];
    const first = await ask(await model(name), context);
    expect(first.problem).toBeUndefined();
    expect(first.message).toMatchObject({ model: name, stopReason: StopReason.TOOL_CALLS });
    const [call] = callsOf(first.message);
    expect(call).toMatchObject({ name: 'read', arguments: '{"path":"a.txt"}' });
    expect(sent().headers).toMatchObject({ ...headers, 'user-agent': expect.stringMatching(/^Coppice\//) });

    context.push(assistant(first.message), result({ callId: call.id, text: 'contents of a' }));
    const second = await ask(await model(name), context);
    expect(JSON.stringify(sent().body)).toContain('contents of a');
    expect(second.message.stopReason).toBe(StopReason.FINISHED);
    expect(second.texts.length).toBeGreaterThan(1);
    expect([second.texts.join(''), replyText(second.message)]).toEqual([ANSWER, ANSWER]);
  });

  test('a stream that ends without finishing may be retried, and keeps its text', async () => {
    rewrite = (stream) => stream.slice(0, stream.indexOf('\n\n', stream.indexOf('e says')) + 2);
    const { message, problem } = await ask(await model(name));
    expect(problem).toMatchObject({ code: ProblemCode.MODEL_UNAVAILABLE, retryable: true });
    expect(message.parts.at(-1)).toMatchObject({ part: { text: 'The file says ' }, incomplete: true });
  });
});

describe('signed reasoning', () => {
  const next = async (name, message) => {
    await ask(await model(name), [user('think'), assistant(message), user('hi')]);
    return JSON.stringify(sent().body);
  };

  test('goes back to its model with its signature, and to no other', async () => {
    const { message, thoughts } = await ask(await model(CLAUDE), [user('think')], { effort: 'low' });
    expect(thoughts.join('')).toBe('Let me see.');
    expect(await next(CLAUDE, message)).toContain(
      '{"type":"thinking","thinking":"Let me see.","signature":"signed-123"}',
    );
    for (const other of ['anthropic/claude-opus-4-5', GPT, GEMINI, COMPATIBLE]) {
      expect(await next(other, message)).not.toMatch(/Let me see|signed-123/);
    }
  });

  test('is not sent back if the stream was cut before the signature', async () => {
    rewrite = (stream) => stream.slice(0, stream.lastIndexOf('\n\n', stream.indexOf('signature_delta')) + 2);
    const { message } = await ask(await model(CLAUDE), [user('think')], { effort: 'low' });
    expect(message.parts).toMatchObject([{ part: { reasoning: 'Let me see.' }, incomplete: true }]);
    expect(await next(CLAUDE, message)).not.toContain('Let me see');
  });

  test('is carried encrypted for OpenAI, which stores nothing', async () => {
    const { message } = await ask(await model(GPT), [user('think')]);
    expect(sent().body).toMatchObject({
      store: false,
      include: ['reasoning.encrypted_content'],
      prompt_cache_key: 's1',
    });
    await next(GPT, message);
    expect(sent().body.input).toContainEqual(
      expect.objectContaining({ type: 'reasoning', encrypted_content: expect.any(String) }),
    );
  });
});

test.each([
  [CLAUDE, 'low', { thinking: { type: 'enabled', budget_tokens: 2048 } }],
  [CLAUDE, 'off', { thinking: { type: 'disabled' } }],
  ['anthropic/claude-sonnet-4-20250514', 'high', { max_tokens: 32_000, thinking: { type: 'enabled' } }],
  [
    'anthropic/claude-opus-4-7',
    'xhigh',
    { thinking: { type: 'adaptive' }, output_config: { effort: 'xhigh' } },
  ],
  [
    'anthropic/claude-sonnet-5-5',
    '',
    { thinking: { type: 'adaptive', block_binding: { prefix_mismatch_behavior: 'drop_block' } } },
  ],
  [GPT, 'off', { reasoning: { effort: 'none' } }],
  [GEMINI, 'xhigh', { generationConfig: { thinkingConfig: { thinkingLevel: 'HIGH' } } }],
  ['google/gemini-2.5-pro', 'off', { generationConfig: { thinkingConfig: { thinkingBudget: 128 } } }],
  [COMPATIBLE, 'medium', { reasoning_effort: 'medium' }],
])('%s is told the effort "%s"', async (name, effort, body) => {
  await ask(await model(name), [user('hi')], { effort });
  expect(sent().body).toMatchObject(body);
});

test("Anthropic's cache is marked after the system prompt, and where the last request and this one end", async () => {
  const claude = await model(CLAUDE);
  const reply = assistant((await ask(claude)).message);
  await ask(claude, [user('hi'), reply, user('hi'), reply, user('hi')]);
  const { system, messages } = sent().body;
  const blocks = [system, ...messages.map(({ content }) => content)];
  expect(blocks.map((content) => Object.hasOwn(content.at(-1), 'cache_control'))).toEqual([
    true,
    false,
    false,
    true,
    false,
    true,
  ]);
});

test('a known model has its listed window and price', async () => {
  const claude = await model(CLAUDE);
  expect(claude.contextWindow).toBe(200_000);
  expect((await ask(claude)).message.usage).toMatchObject({
    inputTokens: 1000,
    outputTokens: 100,
    costUsd: expect.closeTo(0.0015, 9),
  });
});

describe('reasoning that version 0.1 stored', () => {
  const state = (metadata) => ({ providerState: new TextEncoder().encode(JSON.stringify(metadata)) });
  const toolCall = { id: 'call_1', name: 'read', arguments: '{}' };
  const thought = (reasoning, metadata?) => ({
    part: { $case: 'reasoning', reasoning },
    ...(metadata && state(metadata)),
  });
  const call = (metadata?) => ({ part: { $case: 'toolCall', toolCall }, ...(metadata && state(metadata)) });
  async function replay(name, parts) {
    const reply = AssistantMessage.create({ model: name, stopReason: StopReason.TOOL_CALLS, parts });
    const { problem } = await ask(await model(name), [
      user('read'),
      assistant(reply),
      result({ callId: 'call_1', text: 'a' }),
    ]);
    expect(problem).toBeUndefined();
    return sent().body;
  }

  test('goes back to Claude signed, or redacted', async () => {
    const parts = [
      thought('Hm', { anthropic: { signature: 'sig' } }),
      thought('', { anthropic: { redactedData: 'data' } }),
      call(),
    ];
    expect((await replay(CLAUDE, parts)).messages[1].content).toEqual([
      { type: 'thinking', thinking: 'Hm', signature: 'sig' },
      { type: 'redacted_thinking', data: 'data' },
      { type: 'tool_use', id: 'call_1', name: 'read', input: {} },
    ]);
  });

  test('goes back to OpenAI as one encrypted item, before its call', async () => {
    const parts = [
      thought('One', { openai: { itemId: 'rs_1', reasoningEncryptedContent: null } }),
      thought('Two', { openai: { itemId: 'rs_1', reasoningEncryptedContent: 'sealed' } }),
      call({ openai: { itemId: 'fc_1' } }),
    ];
    const summary = ['One', 'Two'].map((text) => ({ type: 'summary_text', text }));
    expect((await replay(GPT, parts)).input.slice(2)).toMatchObject([
      { type: 'reasoning', id: 'rs_1', encrypted_content: 'sealed', summary },
      { type: 'function_call', id: 'fc_1', call_id: 'call_1' },
      { type: 'function_call_output', call_id: 'call_1' },
    ]);
  });

  test("is left out for OpenAI if it isn't encrypted, and so are the ids that point to it", async () => {
    const parts = [thought('One', { openai: { itemId: 'rs_1' } }), call({ openai: { itemId: 'fc_1' } })];
    expect(JSON.stringify(await replay(GPT, parts))).not.toMatch(/rs_1|fc_1/);
  });

  test("goes back to Gemini on its call, through Google's API or chat completions", async () => {
    const parts = [call({ google: { thoughtSignature: 'c2ln' } })];
    expect((await replay(GEMINI, parts)).contents[1].parts[0].thoughtSignature).toBe('c2ln');
    expect((await replay(COMPATIBLE, parts)).messages[2].tool_calls[0].extra_content).toEqual({
      google: { thought_signature: 'c2ln' },
    });
  });

  test('with no state goes back as reasoning_content, and never to an API that needs a signature', async () => {
    expect((await replay(COMPATIBLE, [thought('Hm'), call()])).messages[2].reasoning_content).toBe('Hm');
    for (const name of [CLAUDE, GPT, GEMINI])
      expect(JSON.stringify(await replay(name, [thought('Unsigned'), call()]))).not.toContain('Unsigned');
  });

  test.each([CLAUDE, GPT, GEMINI, COMPATIBLE])('that is damaged blocks no request to %s', async (name) => {
    const states = ['null', '[1]', '{"api":', '{"openai":7}', '{"api":"openai-responses","signature":"{"}'];
    const damaged = states.map((text) => ({
      ...thought('Hm'),
      providerState: new TextEncoder().encode(text),
    }));
    await replay(name, [...damaged, call()]);
  });

  test("that is another model's gives Gemini's call the signature that skips its check", async () => {
    const reply = AssistantMessage.create({
      model: CLAUDE,
      stopReason: StopReason.TOOL_CALLS,
      parts: [call()],
    });
    await ask(await model(GEMINI), [user('read'), assistant(reply), result({ callId: 'call_1', text: 'a' })]);
    expect(sent().body.contents[1].parts[0].thoughtSignature).toBe('skip_thought_signature_validator');
  });
});

describe('a reply is no answer if it ends with', () => {
  test.each([
    [CLAUDE, 'end_turn', 'model_context_window_exceeded', 'MODEL_CONTEXT_OVERFLOW', 'too long'],
    [CLAUDE, 'end_turn', 'refusal', 'MODEL_REFUSED', 'declined to answer (The model refused'],
    [CLAUDE, 'end_turn', 'something_new', 'MODEL_UNAVAILABLE', 'something_new'],
    [CLAUDE, 'end_turn', 'pause_turn', 'MODEL_UNAVAILABLE', 'ended before its answer'],
    [GEMINI, 'STOP', 'MALFORMED_RESPONSE', 'MODEL_UNAVAILABLE', 'MALFORMED_RESPONSE'],
    [GEMINI, 'STOP', 'MALFORMED_FUNCTION_CALL', 'MODEL_UNAVAILABLE', 'MALFORMED_FUNCTION_CALL'],
    [GEMINI, 'STOP', 'SAFETY', 'MODEL_REFUSED', 'its content filter stopped the reply: SAFETY'],
    [COMPATIBLE, 'stop', 'network_error', 'MODEL_UNAVAILABLE', 'network_error'],
    [COMPATIBLE, 'stop', 'content_filter', 'MODEL_REFUSED', 'its content filter'],
    [COMPATIBLE, 'stop', 'model_context_window_exceeded', 'MODEL_CONTEXT_OVERFLOW', 'too long'],
    [COMPATIBLE, 'stop', 'tool_calls', 'MODEL_UNAVAILABLE', 'announced a tool call, and sent none'],
  ])('%s: not %s but %s', async (name, usual, reason, code, words) => {
    rewrite = (stream) => stream.replace(`"${usual}"`, `"${reason}"`);
    const { message, problem } = await ask(await model(name));
    expect(message.stopReason).toBe(StopReason.FAILED);
    expect(problem).toEqual({
      code: ProblemCode[code],
      retryable: code === 'MODEL_UNAVAILABLE',
      message: expect.stringContaining(words),
    });
  });

  test('a remark on the way', async () => {
    rewrite = (stream) => stream.replaceAll('"type":"message"', '"type":"message","phase":"commentary"');
    expect((await ask(await model(GPT))).problem).toMatchObject({
      retryable: true,
      message: expect.stringContaining('before its answer'),
    });
  });

  test("OpenAI's refusal, which is quoted", async () => {
    rewrite = (stream) =>
      stream
        .replaceAll('response.output_text.', 'response.refusal.')
        .replaceAll('"type":"output_text","text"', '"type":"refusal","refusal"');
    expect((await ask(await model(GPT))).problem).toMatchObject({
      code: ProblemCode.MODEL_REFUSED,
      message: expect.stringContaining(`declined to answer (${ANSWER})`),
    });
  });
});

test('a piece of a Responses stream may name only its item', async () => {
  rewrite = (stream) =>
    stream.replace(/^data: .*output_text\.delta.*$/gm, (line) => line.replace(/"output_index":\d+,/, ''));
  const { texts } = await ask(await model(GPT));
  expect([texts.length > 1, texts.join('')]).toEqual([true, ANSWER]);
});

test("a subscription's token doesn't make Coppice pass for another client", async () => {
  await ask(
    await modelWith({ model: CLAUDE }, { ANTHROPIC_BASE_URL: wire.url, ANTHROPIC_API_KEY: 'sk-ant-oat01-x' }),
  );
  expect(sent().headers['user-agent']).toMatch(/^Coppice\//);
  expect(JSON.stringify(sent())).not.toMatch(/claude.c(ode|li)/i);
});

test.each(['anthropic', 'openai', 'google', 'openai-compatible'])(
  'a server that speaks %s gets no key if there is none, and no limit that nobody set',
  async (api) => {
    const baseUrl = api === 'google' ? wire.url : `${wire.url}/v1`;
    const { problem } = await ask(
      await modelWith({ model: 'mine/m', providers: { mine: { api, baseUrl } } }),
    );
    expect(problem).toBeUndefined();
    expect(Object.keys(sent().headers).filter((name) => /authorization|api-key/.test(name))).toEqual([]);
    expect(JSON.stringify(sent().body).match(/"max\w*tokens":\d+/gi)).toEqual(
      api === 'anthropic' ? ['"max_tokens":32000'] : null,
    );
  },
);
