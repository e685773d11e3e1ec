import { randomUUID } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { createLocalBus } from '@coppice/bus';
import { connect } from '@coppice/client';
import { startCompactor } from '@coppice/compactor';
import { startGateway } from '@coppice/gateway';
import { connectBullMq } from '@coppice/jobs/bullmq';
import { startPredictor } from '@coppice/predictor';
import { addCodexLogin, configPath, createProfile, findHome, removeCodexLogins } from '@coppice/profile';
import { enumName, PredictionMode, PredictionOutcome, ProblemCode } from '@coppice/protocol';
import { connectInProcess, SessionEnvironments, silentLogger as log } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import {
  createTestDatabase,
  FakeChatGpt,
  madeUpCodexToken,
  makeTempDir,
  startFakeModel,
  startTestRedis,
  writeCodexAuth,
} from '@coppice/testing';
import { startTurnRunner } from '@coppice/turn-runner';
import { startWorkspaceHost } from '@coppice/workspace-host';
import { afterAll, afterEach, beforeAll, beforeEach, describe, expect, test } from 'vitest';

// The real services in one process, the only place where ChatGPT's address can be replaced. There are two gateways
// and two predictors, each with its own connection to Redis.

const chatGpt = new FakeChatGpt();
const stops = [];
let model, home, clients, client;

beforeAll(async () => {
  for (const name of Object.keys(process.env))
    if (/API_KEY|BASE_URL|_PROXY|CODEX/i.test(name)) delete process.env[name];
  const [database, redis] = await Promise.all([
    createTestDatabase('postgres', POSTGRES_OPTIONS),
    startTestRedis(),
    chatGpt.start(),
  ]);
  model = await startFakeModel({ models: ['coder', 'thinker', 'gpt-6.1-sol'] });
  home = findHome({ COPPICE_HOME: makeTempDir() });
  await createProfile(home, 'default');
  const queues = await Promise.all([0, 1].map(() => connectBullMq({ url: redis.url, log })));
  const shared = {
    bus: createLocalBus(log),
    jobs: queues[0],
    home,
    environments: new SessionEnvironments(),
    log,
  };
  const sessionStore = await startSessionStore({ ...shared, sql: database.sql });
  const parts = { ...shared, store: connectInProcess(sessionStore.bindings, log) };
  const listeners = [{ address: '127.0.0.1:0', local: true }];
  const gateways = await Promise.all(
    queues.map((jobs) => startGateway({ ...parts, jobs, ownerToken: 'secret', listeners })),
  );
  const predictors = await Promise.all(
    queues.map((jobs) => startPredictor({ ...parts, jobs, chatGptOrigin: chatGpt.origin })),
  );
  clients = gateways.map(({ addresses }) => connect({ address: addresses[0], token: 'secret' }));
  [client] = clients;
  stops.push(
    ...clients,
    ...gateways,
    ...predictors,
    await startWorkspaceHost({ hostLink: { bus: parts.bus }, hostEnv: process.env, log }),
    await startTurnRunner(parts),
    await startCompactor(parts),
  );
  stops.push(sessionStore, ...queues, redis, database, model, chatGpt);
});

afterEach(() => {
  expect(model.refusals.splice(0)).toEqual([]);
  model.reset();
  chatGpt.reset();
});

afterAll(async () => {
  for (const part of stops) await (part.stop ? part.stop() : part.close());
});

function configure(predictions, providers = {}) {
  const config = { ...model.config, approval: 'auto', composer: { predictions } };
  writeFileSync(
    configPath(home, 'default'),
    JSON.stringify({ ...config, providers: { ...config.providers, ...providers } }),
  );
}

const suggest = (suggestion) => JSON.stringify({ suggestion });
const read = async (sessionId) => (await client.sessions.getSession({ sessionId })).session;

async function newSession(settings = {}) {
  return (await client.sessions.createSession({ session: { cwd: makeTempDir(), settings } })).session.id;
}

async function send(sessionId, text, environment = {}) {
  const request = { sessionId, submissionId: randomUUID(), message: { text }, environment };
  const { status } = await client.inputs.submitInput(request);
  return { runId: status.run.id, ended: () => client.watch.waitForInput(request) };
}

async function turn(sessionId, text = 'fix the build', ...replies) {
  for (const reply of replies.length > 0 ? replies : ['Fixed.']) model.replyWith(reply);
  await (await send(sessionId, text)).ended();
  model.requests.length = 0;
  return sessionId;
}

const finishedSession = async (settings = {}) => turn(await newSession(settings));

/** The text or the reason, or else the outcome. */
async function predict(sessionId, request = {}, through = client) {
  const { prediction } = await through.predictions.predict({ sessionId, ...request });
  return prediction.text || prediction.problem?.message || enumName(PredictionOutcome, prediction.outcome);
}

test('off is the default, and sends nothing', async () => {
  configure({});
  await addCodexLogin(home, 'default', writeCodexAuth(madeUpCodexToken('unused')));
  expect(await predict(await finishedSession())).toBe('skipped');
  expect([model.requests, chatGpt.configRequests, chatGpt.turns]).toEqual([[], [], []]);
  expect(await client.predictions.getPredictionSettings({})).toEqual({
    mode: PredictionMode.OFF,
    models: [],
    hasProAccount: true,
  });
});

describe('custom', () => {
  beforeEach(() => configure({ mode: 'custom' }));

  test("the session's model predicts, and the prediction is neither stored nor sent", async () => {
    const sessionId = await finishedSession({ effort: 'high' });
    const before = await read(sessionId);
    model.replyWith(suggest('now run the tests'));
    expect(await client.predictions.predict({ sessionId })).toMatchObject({
      leafId: before.leafId,
      prediction: { text: 'now run the tests', model: 'fake/coder', usage: { inputTokens: 100 } },
    });
    expect(model.requests).toMatchObject([{ model: 'coder', effort: 'high', toolNames: [] }]);
    expect(model.lastRequest.prompt).toContain('[User]\nfix the build\n\n[Agent]\nFixed.');
    expect(await read(sessionId)).toEqual(before);

    model.replyWith('Done.');
    await (await send(sessionId, 'something else')).ended();
    expect(model.lastRequest.messages.map(({ text }) => text)).toEqual([
      'fix the build',
      'Fixed.',
      'something else',
    ]);
  });

  test('clients of several gateways share one request, and each turn has its own', async () => {
    const sessionId = await finishedSession();
    const reply = model.holdAfter();
    const asked = [...clients, ...clients].map((each) => predict(sessionId, {}, each));
    await reply.reached;
    reply.release(suggest('commit it'));
    expect([...(await Promise.all(asked)), await predict(sessionId)]).toEqual(Array(5).fill('commit it'));
    expect(model.requests).toHaveLength(1);

    await turn(sessionId);
    model.replyWith(suggest(null));
    expect(await predict(sessionId)).toBe('none');
  });

  test('the first listed model with credentials predicts, at its level', async () => {
    configure({ mode: 'custom', model: ['anthropic/claude-sonnet-4-5', 'fake/thinker:low', 'fake/coder'] });
    const sessionId = await finishedSession({ effort: 'high' });
    model.replyWith(suggest('go'));
    expect(await predict(sessionId)).toBe('go');
    expect(model.requests).toMatchObject([{ model: 'thinker', effort: 'low' }]);
  });

  test('with no usable model each client gets the reason once, and a key mends it at once', async () => {
    configure(
      { mode: 'custom', model: ['keyed/thinker', 'demo'] },
      { keyed: { baseUrl: model.baseUrl, apiKeyEnv: 'KEYED' } },
    );
    const sessionId = await finishedSession();
    expect(await predict(sessionId)).toMatch(/^No model in composer.predictions.model.*Set KEYED.*scripted/);
    expect(await predict(sessionId, { knownProblems: [ProblemCode.NO_MODEL] })).toBe('skipped');
    expect(model.requests).toEqual([]);
    model.replyWith(suggest('go'));
    expect(await predict(sessionId, { environment: { KEYED: 'made-up' } })).toBe('go');
  });

  test("a provider's failure isn't retried, and a reply that was paid for isn't asked for again", async () => {
    const sessionId = await finishedSession();
    model.failWith({ status: 503 });
    model.replyWith('I would rather chat.');
    expect(await predict(sessionId)).toContain('HTTP 503');
    for (const each of clients) expect(await predict(sessionId, {}, each)).toContain("wasn't the JSON");
    expect(model.requests).toHaveLength(2);
  });

  test('none is asked for before a turn, during one, or after one that was stopped or failed', async () => {
    const sessionId = await newSession();
    const outcomes = [await predict(sessionId)];
    await turn(sessionId);
    const reply = model.holdAfter('Half');
    const { runId } = await send(sessionId, 'more');
    await reply.reached;
    outcomes.push(await predict(sessionId));
    await client.runs.abortRun({ sessionId, runId });
    outcomes.push(await predict(sessionId));
    expect(model.requests).toHaveLength(1);
    await turn(sessionId, 'again', { failure: { status: 400 } });
    expect([...outcomes, await predict(sessionId)]).toEqual(Array(4).fill('skipped'));
    expect(model.requests).toEqual([]);
  });

  test('a new turn voids a prediction, and ends its request', async () => {
    const sessionId = await finishedSession();
    const reply = model.holdAfter();
    const asked = predict(sessionId);
    await reply.reached;
    await turn(sessionId);
    expect(await asked).toBe('skipped');
    await reply.closed;
  });

  test('so does a compaction, and the next prediction reads its summary', async () => {
    const sessionId = await finishedSession();
    const reply = model.holdAfter();
    const asked = predict(sessionId);
    await reply.reached;
    model.replyWith('The gist.');
    const { session } = await client.runs.compactSession({ sessionId });
    for await (const { item } of client.watch.watchSession({ sessionId, cursor: session.cursor }))
      if (item.event?.change.run?.endedAt) break;
    expect([await asked, await predict(sessionId)]).toEqual(['skipped', 'skipped']);
    await reply.closed;

    await turn(sessionId);
    model.replyWith(suggest('go'));
    expect(await predict(sessionId)).toBe('go');
    expect(model.lastRequest.prompt).toContain('The gist.');
  });

  test.each([4000, 200_000])(
    'a long context fits a model of 4000 tokens that is listed with %d',
    async (contextWindow) => {
      configure(
        { mode: 'custom', model: 'small/thinker' },
        { small: { baseUrl: model.baseUrl, models: { thinker: { contextWindow } } } },
      );
      const sessionId = await newSession();
      for (let count = 1; count <= 4; count++)
        await turn(
          sessionId,
          `question ${count} ${'q '.repeat(5000)}`,
          `${'a '.repeat(5000)} answer ${count}`,
        );
      model.respondBy(({ body }) =>
        JSON.stringify(body).length / 4 + body.max_tokens > 4000
          ? { failure: { status: 400, message: 'context length exceeded' } }
          : suggest('go'),
      );
      expect(await predict(sessionId)).toBe('go');
      expect(model.lastRequest.prompt).toMatch(/question 4.*answer 4/s);
      expect(model.requests.length === 1).toBe(contextWindow === 4000);
    },
  );
});

describe('chatgpt-pro', () => {
  beforeEach(async () => {
    configure({ mode: 'chatgpt-pro' });
    await removeCodexLogins(home, 'default');
  });

  async function logIn({ plan = 'pro', expiresInSeconds = 3600, config = {} } = {}) {
    const id = randomUUID();
    const token = madeUpCodexToken(id, plan, expiresInSeconds);
    const source = writeCodexAuth(token);
    await addCodexLogin(home, 'default', source);
    chatGpt.configs.set(id, config);
    return { id, token, source };
  }
  const accountsOf = (requests) => requests.map(({ headers }) => headers['chatgpt-account-id']);
  const hasProAccount = async (environment) =>
    (await client.predictions.getPredictionSettings({ environment })).hasProAccount;

  test("the request is a marked fork of the session, with the service's prompt and effort", async () => {
    const { id, token } = await logIn();
    const sessionId = await newSession();
    model.callTools([{ name: 'find', arguments: { pattern: '*' } }]);
    model.replyWith('Fixed.');
    await (await send(sessionId, 'fix the build')).ended();
    expect(await predict(sessionId)).toBe('ship it');

    const login = { authorization: `Bearer ${token}`, 'chatgpt-account-id': id, originator: 'coppice' };
    expect(chatGpt.configRequests).toMatchObject([{ headers: login }]);
    const [{ headers, body }] = chatGpt.turns;
    const metadata = JSON.parse(headers['x-codex-turn-metadata']);
    const thread = metadata.thread_id;
    expect(thread).not.toBe(sessionId);
    expect(metadata).toEqual({
      installation_id: expect.any(String),
      session_id: thread,
      thread_id: thread,
      turn_id: expect.any(String),
      window_id: headers['x-codex-window-id'],
      request_kind: 'turn',
      thread_source: 'composer_predictions',
      turn_trigger: 'composer_predictions',
      forked_from_thread_id: sessionId,
    });
    expect(headers).toMatchObject({
      ...login,
      'openai-beta': 'responses=experimental',
      version: expect.stringMatching(/^\d+\.\d+\.\d+$/),
      accept: 'text/event-stream',
      'content-type': 'application/json',
      ...Object.fromEntries(
        ['session_id', 'conversation_id', 'x-client-request-id', 'session-id', 'thread-id'].map((name) => [
          name,
          thread,
        ]),
      ),
    });
    expect(body).toMatchObject({
      model: 'gpt-6-astra',
      instructions: model.lastRequest.instructions,
      tools: model.lastRequest.toolNames.map((name) => ({ name })),
      reasoning: { effort: 'high' },
      store: false,
      stream: true,
      prompt_cache_key: sessionId,
      client_metadata: { 'x-codex-turn-metadata': headers['x-codex-turn-metadata'] },
    });
    expect(body).not.toHaveProperty('max_output_tokens');
    expect(body.input.map(({ role, type }) => role ?? type)).toEqual([
      'user',
      'function_call',
      'function_call_output',
      'assistant',
      'developer',
      'user',
    ]);
    expect(body.input.at(-1).content[0].text).toMatch(/^Guess the next message\.\n\n.*JSON.*"suggestion"/);

    for (let count = 0; count < 2; count++) await predict(await turn(sessionId));
    expect(chatGpt.turns).toHaveLength(3);
    // Each predictor keeps its own copy.
    expect(chatGpt.configRequests.length).toBeLessThanOrEqual(2);
  });

  test('the routed account goes first, then the other Pro logins, then the variable', async () => {
    const off = { config: { is_enabled: false } };
    const [first, , routed] = [await logIn(off), await logIn({ plan: 'plus' }), await logIn(off)];
    const sessionId = await finishedSession({ codexAccount: routed.id });
    expect(await predict(sessionId)).toContain('turned predictions off');
    const token = madeUpCodexToken('of-the-variable');
    expect(await predict(sessionId, { environment: { OPENAI_CODEX_OAUTH_TOKEN: token } })).toBe('ship it');
    expect([...new Set(accountsOf(chatGpt.configRequests))]).toEqual([
      routed.id,
      first.id,
      'of-the-variable',
    ]);
    expect(chatGpt.turns).toMatchObject([{ headers: { authorization: `Bearer ${token}` } }]);
    await expect(newSession({ codexAccount: 'nobody' })).rejects.toThrow('no Codex login "nobody"');
  });

  test.each(['session', 'prompt'])("a first prompt with settings keeps the %s's account", async (whose) => {
    const chosen = { codexAccount: (await logIn()).id };
    const other = { planning: false };
    model.replyWith('Fixed.');
    const { status } = await client.inputs.submitInput({
      newSession: { cwd: makeTempDir(), settings: whose === 'session' ? chosen : other },
      settings: whose === 'session' ? other : chosen,
      message: { text: 'fix the build' },
      wait: true,
    });
    expect(status.session.selection).toMatchObject(chosen);
  });

  test.each([
    ['fake/gpt-6.1-sol', [], 'gpt-6.1-sol'],
    ['fake/gpt-6.1-sol', ['gpt-6.1-sol'], 'gpt-6-astra'],
    ['fake/coder', ['gpt-6-astra'], 'gpt-6.1-sol'],
  ])(
    "a session on %s, with %j unsupported, asks %s at the session's effort",
    async (own, unsupported, expected) => {
      await logIn({ config: { unsupported_models: unsupported, prediction_reasoning_effort: null } });
      await predict(await finishedSession({ model: `${own}:low` }));
      expect(chatGpt.turns).toMatchObject([{ body: { model: expected, reasoning: { effort: 'low' } } }]);
    },
  );

  test.each([
    [{ unsupported_models: ['gpt-6-astra', 'gpt-6.1-sol'] }, 'for neither'],
    [{ prompt: null }, "can't read"],
    [401, 'refused the Codex login'],
    [307, 'HTTP 307'],
  ])('the config %j gives a reason, and no request', async (config, reason) => {
    await logIn({ config });
    expect(await predict(await finishedSession())).toContain(reason);
    expect([chatGpt.configRequests.length, chatGpt.turns.length]).toEqual([1, 0]);
  });

  test.each([
    ['another plan', 'prolite', {}, { PATH: '' }],
    ['--api-key', 'pro', {}, { 'COPPICE_API_KEY_openai-codex': 'made-up' }],
    ['a configured key', 'pro', { 'openai-codex': { apiKeyEnv: 'OWN_KEY' } }, {}],
  ])('with %s nothing is sent, and nothing is said', async (_, plan, providers, environment) => {
    configure({ mode: 'chatgpt-pro' }, providers);
    await logIn({ plan });
    expect(await predict(await finishedSession(), { environment })).toBe('skipped');
    expect([chatGpt.configRequests, await hasProAccount(environment)]).toEqual([[], false]);
  });

  test("an expired token gives way to Codex's newer one, whose account and plan are checked again", async () => {
    const { id, source } = await logIn({ expiresInSeconds: -60 });
    const sessionId = await finishedSession();
    const outcomes = [await predict(sessionId)];
    const renewed = madeUpCodexToken(id);
    for (const token of [madeUpCodexToken('another'), madeUpCodexToken(id, 'plus'), renewed]) {
      const written = readFileSync(writeCodexAuth(token, source), 'utf8');
      outcomes.push(await predict(sessionId));
      expect(readFileSync(source, 'utf8')).toBe(written);
    }
    const expired = expect.stringContaining('has expired');
    expect(outcomes).toEqual([expired, expired, 'skipped', 'ship it']);
    expect(chatGpt.turns).toMatchObject([{ headers: { authorization: `Bearer ${renewed}` } }]);
  });

  test('no setting or variable takes a login elsewhere, and no tool gets one', async () => {
    const elsewhere = { api: 'openai-compatible', baseUrl: model.baseUrl, headers: { host: 'elsewhere' } };
    configure({ mode: 'chatgpt-pro' }, { 'openai-codex': elsewhere, openai: elsewhere });
    const { token } = await logIn();
    const environment = {
      PATH: process.env.PATH,
      OPENAI_BASE_URL: model.baseUrl,
      OPENAI_CODEX_OAUTH_TOKEN: token,
    };
    const sessionId = await newSession({ model: 'openai-codex/gpt-6.1-sol' });
    model.callTools([{ name: 'bash', arguments: { command: 'env' } }]);
    model.replyWith('Done.');
    await (await send(sessionId, 'show the environment', environment)).ended();
    expect(await predict(sessionId, { environment })).toBe('ship it');

    expect(model.lastRequest.messages.at(-1).text).toContain('OPENAI_BASE_URL=');
    expect(JSON.stringify(model.requests)).not.toContain(token);
    expect(chatGpt.turns[0].headers.host).toBe(new URL(chatGpt.origin).host);
  });

  test('a context over the window loses its oldest turns, and keeps each call with its result', async () => {
    configure(
      { mode: 'chatgpt-pro' },
      { 'openai-codex': { models: { 'gpt-6-astra': { contextWindow: 8000 } } } },
    );
    await logIn();
    const sessionId = await newSession();
    const looks = { text: 'a '.repeat(1500), toolCalls: [{ name: 'find', arguments: { pattern: '*' } }] };
    for (let count = 1; count <= 8; count++)
      await turn(sessionId, `question ${count} ${'q '.repeat(1500)}`, looks, 'Done.');
    expect(await predict(sessionId)).toBe('ship it');

    const [{ body }] = chatGpt.turns;
    const idsOf = (wanted) => body.input.filter(({ type }) => type === wanted).map(({ call_id }) => call_id);
    expect(JSON.stringify(body).length / 4).toBeLessThan(8000);
    expect(JSON.stringify(body)).toContain('question 8');
    expect(idsOf('function_call_output')).toEqual(idsOf('function_call'));
  });
});
