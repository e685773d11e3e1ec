import { createBrotliCompress, createDeflate, createGzip } from 'node:zlib';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { ProblemCode, StopReason } from '@coppice/protocol';
import { replyText } from '@coppice/thread';
import {
  ask,
  assistant,
  callsOf,
  modelWith,
  READ_TOOL,
  result,
  startRecorder,
  user,
} from '../../test/conversation';

let server;
let respond;

beforeAll(async () => void (server = await startRecorder((request, response) => respond(response, request))));
afterAll(() => server.stop());

const delta = (content, finish_reason?) => ({ choices: [{ index: 0, delta: content, finish_reason }] });
const events = (chunks) => chunks.map((chunk) => `data: ${JSON.stringify(chunk)}\n\n`).join('');
const stream = (response, ...chunks) => response.end(`${events(chunks)}data: [DONE]\n\n`);
const refuse = (response, error) => response.writeHead(400).end(JSON.stringify({ error }));
const sent = () => server.requests.at(-1).body;

function model(name = 'local/coder') {
  const [provider, ...rest] = name.split('/');
  const models = provider === 'local' ? { [rest.join('/')]: { contextWindow: 32_000 } } : {};
  return modelWith({ model: name, providers: { [provider]: { baseUrl: `${server.url}/v1`, models } } });
}

async function replyOf(...chunks) {
  respond = (response) => stream(response, ...chunks);
  return ask(await model());
}

describe('a stream that strays from the form', () => {
  test('may end with usage and no choices', async () => {
    const usage = { prompt_tokens: 7, completion_tokens: 2 };
    expect((await replyOf(delta({ content: 'Hi' }, 'stop'), { usage })).message).toMatchObject({
      stopReason: StopReason.FINISHED,
      usage: { inputTokens: 7, outputTokens: 2 },
    });
  });

  test.each(['eos', 'END_TURN', 'stop_sequence'])('may finish with "%s"', async (reason) => {
    expect((await replyOf(delta({ content: 'Hi' }, reason))).message.stopReason).toBe(StopReason.FINISHED);
  });

  const call = (fields, path) => ({ ...fields, function: { name: 'read', arguments: `{"path":"${path}"}` } });
  const opening = (fields) => ({ ...fields, function: { name: 'read', arguments: '{"path":' } });
  const rest = (fields, path) => ({ ...fields, function: { arguments: `"${path}"}` } });
  test.each([
    [
      'objects as arguments',
      ['a', 'b'].map((path, index) => ({ index, id: path, function: { name: 'read', arguments: { path } } })),
    ],
    ['one index', [call({ index: 0, id: 'x' }, 'a'), call({ index: 0, id: 'y' }, 'b')]],
    [
      'one id',
      [
        opening({ index: 0, id: 'x' }),
        opening({ index: 1, id: 'x' }),
        rest({ index: 0, id: 'x' }, 'a'),
        rest({ index: 1, id: 'x' }, 'b'),
      ],
    ],
    ['no index and no id', [opening({}), rest({}, 'a'), opening({}), rest({}, 'b')]],
  ])('may give its calls %s', async (_, pieces) => {
    const { message } = await replyOf(
      ...pieces.map((piece) => delta({ tool_calls: [piece] })),
      delta({}, 'stop'),
    );
    expect(message.stopReason).toBe(StopReason.TOOL_CALLS);
    expect(callsOf(message).map((made) => made.arguments)).toEqual(['{"path":"a"}', '{"path":"b"}']);
    expect(new Set(callsOf(message).map(({ id }) => id)).size).toBe(2);
  });

  test('may give its content as a list of parts', async () => {
    const thinking = { type: 'thinking', thinking: [{ type: 'text', text: 'Hm' }] };
    const { texts, thoughts } = await replyOf(
      delta({ content: [thinking] }),
      delta({ content: [{ type: 'text', text: 'Three.' }] }, 'stop'),
    );
    expect([thoughts, texts]).toEqual([['Hm'], ['Three.']]);
  });

  test('is still cut if a plain stop follows the limit', async () => {
    expect((await replyOf(delta({ content: 'half' }, 'length'), delta({}, 'stop'))).message.stopReason).toBe(
      StopReason.LENGTH,
    );
  });

  test("may give an error's status after its 200", async () => {
    expect((await replyOf({ error: { code: 402, message: 'Pay first' } })).problem).toMatchObject({
      retryable: false,
      message: expect.stringContaining('out of quota or credit (HTTP 402: Pay first)'),
    });
  });

  test("may follow an error's status with more", async () => {
    respond = (response) => {
      const event = events([{ error: { code: 402, message: 'Pay first' } }]);
      for (const piece of [event.slice(0, 20), event.slice(20)]) response.write(piece);
      response.end('data: [DONE]\n\n');
    };
    expect((await ask(await model())).problem).toMatchObject({
      retryable: false,
      message: expect.stringContaining('(HTTP 402: Pay first)'),
    });
  });

  test.each([
    ['gzip', createGzip],
    ['deflate', createDeflate],
    ['br', createBrotliCompress],
  ])('may be compressed with %s, though that was not asked for', async (encoding, createEncoder) => {
    const open = (response, status) => {
      const encoder = createEncoder();
      encoder.pipe(response.writeHead(status, { 'content-encoding': encoding }));
      return encoder;
    };
    let body;
    respond = (response) => {
      body = open(response, 200);
      body.write(events([delta({ content: 'Hi' })]));
      body.flush();
    };
    const io = { onText: () => stream(body, delta({}, 'stop')) };
    const { message } = await ask(await model(), undefined, { io });
    expect([replyText(message), message.stopReason]).toEqual(['Hi', StopReason.FINISHED]);

    const error = { code: 402, message: 'Pay first' };
    respond = (response) => stream(open(response, 200), { error });
    expect((await ask(await model())).problem.message).toContain('(HTTP 402: Pay first)');
    respond = (response) => open(response, 402).end(JSON.stringify({ error }));
    expect((await ask(await model())).problem.message).toContain('(HTTP 402: Pay first)');
  });

  test('may hold its reasoning in tags', async () => {
    const pieces = ['\n<th', 'ink>h', 'm <b</', 'think>\n\n', 'Three <think>.'];
    const { message, texts, thoughts } = await replyOf(
      ...pieces.map((content) => delta({ content })),
      delta({}, 'stop'),
    );
    expect([thoughts.join(''), texts.join('')]).toEqual(['hm <b', 'Three <think>.']);
    expect(message.parts).toMatchObject([
      { part: { reasoning: 'hm <b' } },
      { part: { text: 'Three <think>.' } },
    ]);
  });

  test.each([
    ['<th', '<th'],
    ['<think>never closed', ''],
    ['  <b>bold</b>', '  <b>bold</b>'],
  ])('that is %j has the text %j', async (content, text) => {
    expect(replyText((await replyOf(delta({ content }, 'stop'))).message)).toBe(text);
  });

  test('may refuse, in words that are passed on', async () => {
    const { problem } = await replyOf(delta({ refusal: "I can't " }), delta({ refusal: 'help.' }, 'stop'));
    expect(problem).toMatchObject({
      code: ProblemCode.MODEL_REFUSED,
      message: expect.stringContaining("declined to answer (I can't help.)"),
    });
  });
});

describe('a template that opens the reasoning itself', () => {
  let models = 0;
  const newModel = () => model(`local/prefilled-${++models}`);
  const partsOf = ({ message }) => message.parts.map(({ part }) => [part.$case, part[part.$case]]);

  function say(coder, text, ending = delta({}, 'stop')) {
    respond = (response) => stream(response, ...[...text].map((content) => delta({ content })), ending);
    return ask(coder);
  }

  test.each([
    ['hm</think>Three.', 'hm', 'Three.'],
    ['Count them.\n</think>\n\nThree.', 'Count them.\n', 'Three.'],
    ['Say "Three."</think>Three.', 'Say "Three."', 'Three.'],
    [
      'Is it `</think>`?\n```\n<think>\n```\n</think>Yes, a</think>b.',
      'Is it `</think>`?\n```\n<think>\n```\n',
      'Yes, a</think>b.',
    ],
  ])('has %j stored as reasoning and an answer', async (text, reasoning, answer) => {
    expect(partsOf(await say(await newModel(), text))).toEqual([
      ['reasoning', reasoning],
      ['text', answer],
    ]);
  });

  test.each([
    'Split at `</think>` first.',
    'Split at `a</think>b` first.',
    'Like so\n```xml\nhm\n</think>\nThree.\n```\nDone.',
    'Like so\n~~~\nhm</think>Three.',
    'The tag </think> ends it.',
    'text.split("</think>")[1]',
    'It writes <think>hm</think>Three.',
    'The tag is:\n\n</think>\n\nThat is all.',
    'Here it is\n</think>',
  ])('takes nothing from the answer %j', async (text) => {
    const reply = await say(await newModel(), text);
    expect([partsOf(reply), reply.message.stopReason]).toEqual([[['text', text]], StopReason.FINISHED]);
  });

  test('is not suspected of a reply that gives its reasoning apart', async () => {
    const reply = await replyOf(delta({ reasoning_content: 'hm' }), delta({ content: 'a</think>b' }, 'stop'));
    expect(replyText(reply.message)).toBe('a</think>b');
  });

  test('has its next replies streamed as reasoning, until one has none', async () => {
    const coder = await newModel();
    await say(coder, 'hm</think>Three.');
    const second = await say(coder, 'so</think>\n\nFour. Or five.');
    expect([second.thoughts.join(''), second.texts.join('')]).toEqual([
      expect.stringMatching(/^so/),
      'Four. Or five.',
    ]);
    expect(partsOf(await say(coder, 'and so', delta({}, 'length')))).toEqual([['reasoning', 'and so']]);
    expect(partsOf(await say(coder, 'Six.'))).toEqual([['text', 'Six.']]);
    expect((await say(coder, 'Seven.')).texts.join('')).toBe('Seven.');
  });
});

test('comments keep a connection from stalling, but not for ever', async () => {
  const coder = await model();
  await replyOf(delta({ content: 'Everything is loaded' }, 'stop'));
  respond = (response) => {
    const comments = setInterval(() => response.write(': thinking\n\n'), 10);
    response.on('close', () => clearInterval(comments));
  };
  const { problem } = await ask(coder, undefined, { io: { stallTimeoutMs: 300 } });
  expect(problem).toMatchObject({
    code: ProblemCode.MODEL_STALLED,
    message: expect.stringContaining('for 3 s'),
  });
});

describe('OpenRouter', () => {
  const CLAUDE = 'openrouter/anthropic/claude-sonnet-5.5';

  test('is asked to cache, gets its reasoning back, and says what it charged', async () => {
    const details = [{ type: 'reasoning.text', text: 'Hm', signature: 'signed', index: 0 }];
    const toolCall = { index: 0, id: 'toolu_1', function: { name: 'read', arguments: '{}' } };
    const usage = { prompt_tokens: 10, completion_tokens: 5, cost: 0.25 };
    respond = (response) =>
      stream(
        response,
        delta({ reasoning: 'Hm', reasoning_details: details }),
        delta({ tool_calls: [toolCall] }, 'tool_calls'),
        { usage },
      );
    const { message } = await ask(await model(CLAUDE));
    expect(message.usage.costUsd).toBe(0.25);

    await ask(await model(CLAUDE), [
      user('hi'),
      assistant(message),
      result({ callId: 'toolu_1', text: 'A' }),
    ]);
    const [system, , reply, toolResult] = sent().messages;
    expect(reply.reasoning_details).toEqual(details);
    for (const { content } of [system, toolResult])
      expect(content).toMatchObject([{ cache_control: { type: 'ephemeral' } }]);
  });

  test("explains a refusal in the words of the model's host", async () => {
    const raw = JSON.stringify({ error: { message: 'temperature is not supported' } });
    respond = (response) => refuse(response, { message: 'Provider returned error', metadata: { raw } });
    expect((await ask(await model(CLAUDE))).problem.message).toContain(
      '(HTTP 400: Provider returned error: temperature is not supported)',
    );
  });
});

describe('a refusal that the next request can avoid', () => {
  const mcpTool = (name) => ({ ...READ_TOOL, name: `mcp__db__${name}` });
  const tools = [READ_TOOL, mcpTool('query'), mcpTool('query_all')];
  const offered = () => sent().tools.map((tool) => tool.function.name);

  test.each([
    ['openai', "Invalid schema for function 'mcp__db__query_all': bad pattern"],
    ['anthropic', 'tools.2.custom.input_schema: JSON schema is invalid'],
    ['gemini', 'GenerateContentRequest.tools[0].function_declarations[2].parameters: bad'],
  ])("leaves out the server's tool that %s names, and says so", async (name, message) => {
    respond = (response) =>
      offered().length === 3
        ? refuse(response, { message })
        : stream(response, delta({ content: 'Hi' }, 'stop'));
    const before = server.requests.length;
    for (let round = 0; round < 2; round++) {
      const { problem, warnings } = await ask(await model(`local/${name}`), undefined, { tools });
      expect([problem, offered()]).toEqual([undefined, ['read', 'mcp__db__query']]);
      expect(warnings).toEqual([
        expect.stringContaining('the tool mcp__db__query_all, so it works without it'),
      ]);
    }
    expect(server.requests.length - before).toBe(3);
  });

  test("that names no tool has the servers' schemas put in words", async () => {
    const when = { type: 'string', format: 'odd' };
    const odd = {
      ...mcpTool('odd'),
      parameters: { type: 'object', properties: { when }, required: ['when'] },
    };
    const schemas = () => sent().tools.map((tool) => tool.function.parameters);
    respond = (response) =>
      schemas()[1].properties.when.format
        ? refuse(response, { message: 'JSON schema conversion failed' })
        : stream(response, delta({ content: 'Hi' }, 'stop'));
    expect(
      (await ask(await model('local/plain'), undefined, { tools: [READ_TOOL, odd] })).problem,
    ).toBeUndefined();
    const inWords = { type: 'string', description: expect.stringContaining(JSON.stringify(when)) };
    expect(schemas()).toEqual([READ_TOOL.parameters, { ...odd.parameters, properties: { when: inWords } }]);
  });

  test("never leaves out one of Coppice's own tools", async () => {
    respond = (response) =>
      refuse(response, { message: 'tools.0.custom.input_schema: JSON schema is invalid' });
    expect((await ask(await model(), undefined, { tools })).problem.code).toBe(ProblemCode.MODEL_REFUSED);
    expect(offered()).toHaveLength(3);
  });

  test('adds the reasoning that a model under another name asks for', async () => {
    const { message } = await replyOf(delta({ content: 'Hello' }, 'stop'));
    respond = (response) =>
      sent().messages[2].reasoning_content === undefined
        ? refuse(response, {
            message: 'The `reasoning_content` in the thinking mode must be passed back to the API.',
          })
        : stream(response, delta({ content: 'Fine' }, 'stop'));
    const { texts } = await ask(await model('local/alias'), [user('hi'), assistant(message), user('more')]);
    expect(texts).toEqual(['Fine']);
  });
});
