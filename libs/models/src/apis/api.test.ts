import { LLMock } from '@copilotkit/aimock';
import { afterAll, beforeAll, beforeEach, describe, expect, test } from '@jest/globals';
import { ProblemCode, StopReason } from '@coppice/protocol';
import { replyText } from '@coppice/thread';
import { ask, assistant, callsOf, modelWith, result, startRecorder, user } from '../../test/conversation';

const CLAUDE = 'anthropic/claude-sonnet-4-5';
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
  wire = await startRecorder(async ({ url, body }, response) => {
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
        local: { baseUrl: `${wire.url}/v1`, apiKeyEnv: 'LOCAL_KEY' },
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
    expect(sent().headers).toMatchObject(headers);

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
  [CLAUDE, 'low', { thinking: { type: 'enabled', budget_tokens: 4096 } }],
  [CLAUDE, 'off', { thinking: { type: 'disabled' } }],
  ['anthropic/claude-sonnet-4-20250514', 'low', { thinking: { type: 'enabled' } }],
  [
    'anthropic/claude-opus-4-7',
    'xhigh',
    { thinking: { type: 'adaptive' }, output_config: { effort: 'xhigh' } },
  ],
  [
    'anthropic/claude-sonnet-5-5',
    '',
    { thinking: { block_binding: { prefix_mismatch_behavior: 'drop_block' } } },
  ],
  [GPT, 'off', { reasoning: { effort: 'none' } }],
  [GEMINI, 'xhigh', { generationConfig: { thinkingConfig: { thinkingLevel: 'high' } } }],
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
  expect(blocks.map((content) => 'cache_control' in content.at(-1))).toEqual([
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
    costUsd: expect.closeTo(0.0045, 9),
  });
});
