import { mkdtemp, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { LLMock } from '@copilotkit/aimock';
import { BUILT_IN_PROVIDERS } from '@coppice/profile';
import { EFFORTS, ProblemCode, StopReason } from '@coppice/protocol';
import { BUILT_IN_TOOLS } from '@coppice/tools';
import { afterAll, beforeAll, describe, expect, test, vi } from 'vitest';
import { typeErrors } from '../../test/sdk-types';
import { hideProviderVariables } from '../process-environment';

// With no config a provider is at its own address. Every request goes to loopback, with that address in its path.
vi.mock('@coppice/runtime/proxied-fetch', async (original) => {
  const { proxiedFetch, proxiedStream } = await original<typeof import('@coppice/runtime/proxied-fetch')>();
  const toLoopback = (open) => () => (url, init) =>
    open(wire.url, {})(`${wire.url}/${String(url).replace(/^https?:\/\//, '')}`, init);
  return {
    proxiedFetch: toLoopback(proxiedFetch),
    proxiedStream: toLoopback(proxiedStream),
    proxySettings: () => ({ proxy: '', noProxy: '' }),
  };
});
const { awsSettings } = await import('../apis/aws-settings');
const { ask, assistant, callsOf, modelWith, result, startRecorder, user } =
  await import('../../test/conversation');

hideProviderVariables();
const KEY = 'sk-the-key';
const ASSUMED_ROLE =
  '<AssumeRoleWithWebIdentityResponse><AssumeRoleWithWebIdentityResult><Credentials><AccessKeyId>ASIAROLE</AccessKeyId>' +
  '<SecretAccessKey>s</SecretAccessKey><SessionToken>role-token</SessionToken><Expiration>2999-01-01T00:00:00Z</Expiration>' +
  '</Credentials></AssumeRoleWithWebIdentityResult></AssumeRoleWithWebIdentityResponse>';
/** For each API: how its address ends, where the mock serves it, and its type in its maker's SDK. */
const APIS = [
  [/\/v1\/messages\b/, () => '/v1/messages', 'Anthropic'],
  [/\/responses\b/, () => '/v1/responses', 'Responses'],
  [/\/chat\/completions$/, () => '/v1/chat/completions', 'Completions'],
  [/\/models\/[^/]+:streamGenerateContent.*/, (end) => `/v1beta${end}`, 'Google'],
  [/\/model\/[^/]+\/converse-stream$/, (end) => end, 'Bedrock'],
];
const HOSTED = [...BUILT_IN_PROVIDERS].filter(([, { defaultModel }]) => defaultModel);
/** Radius speaks pi-ai's own protocol, which no mock of anyone else's does. */
const MOCKED = HOSTED.filter(([name]) => name !== 'radius');

const mock = new LLMock({ port: 0, host: '127.0.0.1' });
const tools = BUILT_IN_TOOLS.map(({ definition }) => definition);
let wire;
/** Set to have the next request to a model throttled, with these headers. */
let throttling;

beforeAll(async () => {
  mock.on(
    { predicate: ({ messages }) => messages.some(({ role }) => role === 'tool') },
    { content: 'It says hello.' },
  );
  mock.onMessage('read', {
    toolCalls: [{ name: 'read', arguments: '{"path":"a.txt"}' }],
    reasoning: 'Let me see.',
  });
  await mock.start();
  wire = await startRecorder(async (request, response) => {
    if (request.url === '/token') {
      const token = { access_token: 'short-lived', token_type: 'Bearer', expires_in: 3600 };
      return void response.writeHead(200, { 'content-type': 'application/json' }).end(JSON.stringify(token));
    }
    if (String(request.body).includes('Action=AssumeRoleWithWebIdentity'))
      return void response.end(ASSUMED_ROLE);
    if (throttling) {
      const headers = { 'x-amzn-errortype': 'ThrottlingException', ...throttling };
      throttling = undefined;
      return void response.writeHead(429, headers).end('{"message":"Too many tokens, please wait."}');
    }
    const [pattern, path, type] = APIS.find(([ending]) => ending.test(request.url)) ?? [];
    if (!pattern || request.url.startsWith('/radius'))
      return void response.writeHead(401).end('{"error":{"message":"Unauthorized"}}');
    request.type = type;
    const answer = await fetch(mock.url + path(pattern.exec(request.url)[0]), {
      method: 'POST',
      body: JSON.stringify(request.body),
    });
    response
      .writeHead(answer.status, { 'content-type': answer.headers.get('content-type') })
      .end(Buffer.from(await answer.arrayBuffer()));
  });
});
afterAll(() => Promise.all([mock.stop(), wire.stop()]));

const sent = () => wire.requests.at(-1);

/** The provider's default model, with nothing but variables. */
function defaultOf(provider, env = { [BUILT_IN_PROVIDERS.get(provider).keyVariables[0]]: KEY }) {
  const addresses = {
    AZURE_OPENAI_RESOURCE_NAME: 'resource',
    CLOUDFLARE_ACCOUNT_ID: 'account',
    CLOUDFLARE_GATEWAY_ID: 'gateway',
    AWS_ENDPOINT_URL_BEDROCK_RUNTIME: wire.url,
  };
  return modelWith(
    {},
    { ...addresses, ...env },
    `${provider}/${BUILT_IN_PROVIDERS.get(provider).defaultModel}`,
  );
}

/** A call and its result, and then the request that follows them. */
async function toolTurn(model, effort = '') {
  const context = [user('read a.txt')];
  const first = await ask(model, context, { tools, effort });
  expect([first.problem, first.message.stopReason]).toEqual([undefined, StopReason.TOOL_CALLS]);
  context.push(assistant(first.message), result({ callId: callsOf(first.message)[0].id, text: 'hello' }));
  const second = await ask(model, context, { tools, effort });
  expect(JSON.stringify(sent().body)).not.toMatch(/no result provided/i);
  expect([second.problem, second.texts.join('')]).toEqual([undefined, 'It says hello.']);
  return second;
}

test.each(MOCKED)(
  '%s takes a turn with its key alone, at its own address, as Coppice',
  async (provider, { baseUrl }) => {
    const model = await defaultOf(provider);
    expect(model.hasPrices).toBe(true);
    await toolTurn(model);
    const { url, headers } = sent();
    const host = baseUrl.split('/')[2].replace(/\{\w+\}/, 'resource');
    expect(url.split('/')[1]).toBe(provider === 'amazon-bedrock' ? 'model' : host);
    expect(Object.values(headers).filter((value) => value.endsWith(KEY))).toHaveLength(1);
    expect(headers['user-agent']).toMatch(/\bCoppice\b/);
    expect(JSON.stringify(sent())).not.toMatch(/\bpi\b|_pi_/);
  },
);

test('Radius gets its key, and its refusal is explained', async () => {
  const { problem } = await ask(await defaultOf('radius'));
  expect(sent()).toMatchObject({
    url: '/radius.pi.dev/v1/messages',
    headers: { authorization: `Bearer ${KEY}` },
  });
  expect(problem.code).toBe(ProblemCode.MODEL_AUTH);
});

test("each default model's request, at each effort, fits the types of its API's official SDK", async () => {
  const requests = new Map();
  for (const [provider] of MOCKED) {
    const model = await defaultOf(provider);
    const context = [user('read a.txt')];
    const { message } = await ask(model, context, { tools });
    context.push(assistant(message), result({ callId: callsOf(message)[0].id, text: 'hello' }));
    for (const effort of ['', ...EFFORTS]) {
      // All of the tools once, since they are the bulk of a request and no effort changes them.
      await ask(model, context, { tools: effort ? tools.slice(0, 1) : tools, effort });
      const { type, body } = sent();
      const label = `${provider}:${effort}`;
      requests.set(JSON.stringify(body), { label, type, body, mayExtend: type === 'Completions' });
    }
  }
  const [valid] = requests.values();
  const invalid = {
    label: 'no type',
    type: 'Anthropic',
    body: { ...valid.body, thinking: { block_binding: {} } },
  };
  expect(typeErrors([...requests.values(), invalid])).toEqual([expect.stringMatching(/^no type: /)]);
});

describe('an effort', () => {
  const levelIn = ({ output_config, reasoning, generationConfig, thinking }) =>
    output_config?.effort ??
    reasoning?.effort ??
    generationConfig?.thinkingConfig?.thinkingLevel ??
    thinking?.type;

  test.each([
    ['anthropic', ['adaptive', 'low', 'low', 'low', 'medium', 'high', 'xhigh']],
    ['openrouter', ['adaptive', 'low', 'low', 'low', 'medium', 'high', 'xhigh']],
    ['openai', [undefined, 'low', 'low', 'low', 'medium', 'high', 'xhigh']],
    ['google', [undefined, 'LOW', 'LOW', 'LOW', 'MEDIUM', 'HIGH', 'HIGH']],
  ])('is the nearest that the default model of %s has, and a change is told', async (provider, levels) => {
    const model = await defaultOf(provider);
    for (const [index, effort] of ['', ...EFFORTS].entries()) {
      const { warnings } = await ask(model, [user('read')], { effort });
      const level = levelIn(sent().body);
      expect(level).toBe(levels[index]);
      const isChanged = effort !== '' && level.toLowerCase() !== effort;
      expect(warnings).toEqual(
        isChanged ? [`${model.id} has no effort "${effort}", so it uses "${level.toLowerCase()}".`] : [],
      );
    }
  });

  test.each(MOCKED)('that is not given leaves the reasoning of %s as it is', async (provider) => {
    await ask(await defaultOf(provider), [user('read')]);
    const { tools: _, messages, ...settings } = sent().body;
    expect(JSON.stringify(settings)).not.toMatch(
      /effort|thinking_?(level|budget)|disabled|enable(d|_thinking)/i,
    );
  });
});

test("a request may use all of the maker's output limit, as far as the window has room", async () => {
  await ask(await defaultOf('anthropic'), [user('read')]);
  expect(sent().body.max_tokens).toBe(128_000);
  // Each of these characters is a token or two.
  await ask(await defaultOf('mistral'), [user(`read ${'界'.repeat(70_000)}`)]);
  expect(sent().body.max_tokens).toBeLessThan(262_144 - 2 * 70_000);
  expect(sent().body.max_tokens).toBeGreaterThan(64_000);
});

test("OpenRouter's default model is asked to cache", async () => {
  await ask(await defaultOf('openrouter'), [user('read')]);
  const cached = [{ cache_control: { type: 'ephemeral' } }];
  expect(sent().body).toMatchObject({ system: cached, messages: [{ content: cached }] });
});

test('Bedrock gets a tool with a history that has calls, though the session has none left', async () => {
  const model = await defaultOf('amazon-bedrock');
  const { message } = await ask(model, [user('read')]);
  await ask(
    model,
    [user('read'), assistant(message), result({ callId: callsOf(message)[0].id, text: 'a' })],
    { tools: [] },
  );
  expect(sent().body.toolConfig.tools).toMatchObject([{ toolSpec: { name: 'no_tools' } }]);
});

test.each([
  [{ 'retry-after': '7' }, 7000],
  [{ 'x-amz-retry-after': '1500' }, 1500],
  [{}, undefined],
])('Bedrock throttles with %j, and the wait is %s ms', async (headers, waitMs) => {
  throttling = headers;
  const { problem, retryAfterMs } = await ask(await defaultOf('amazon-bedrock'), [user('read')]);
  expect([problem.code, retryAfterMs]).toEqual([ProblemCode.MODEL_RATE_LIMITED, waitMs]);
});

describe("with a cloud's credentials and no key", () => {
  test("Bedrock's request is signed with the session's own, for its region", async () => {
    const env = {
      AWS_ACCESS_KEY_ID: 'AKIDEXAMPLE',
      AWS_SECRET_ACCESS_KEY: 'secret',
      AWS_REGION: 'eu-west-1',
    };
    await toolTurn(await defaultOf('amazon-bedrock', env));
    expect(sent().headers.authorization).toMatch(
      /^AWS4-HMAC-SHA256 Credential=AKIDEXAMPLE\/\d+\/eu-west-1\/bedrock\//,
    );
  });

  test("Bedrock takes the session's files, and never those of whoever started the process", async () => {
    const dir = await mkdtemp(`${tmpdir()}/aws-`);
    const profile = (id) =>
      `[profile work]\nregion=eu-north-1\naws_access_key_id=${id}\naws_secret_access_key=s\n`;
    await writeFile(`${dir}/own`, profile('AKIDOWN'));
    await writeFile(`${dir}/starters`, profile('AKIDSTARTER'));
    process.env.AWS_CONFIG_FILE = `${dir}/starters`;
    const own = await ask(
      await defaultOf('amazon-bedrock', { AWS_PROFILE: 'work', AWS_CONFIG_FILE: `${dir}/own` }),
      [user('read')],
    );
    const other = await ask(await defaultOf('amazon-bedrock', { AWS_PROFILE: 'work' }), [user('read')]);
    delete process.env.AWS_CONFIG_FILE;
    expect([own.problem, sent().headers.authorization]).toEqual([
      undefined,
      expect.stringMatching(/AKIDOWN\/\d+\/eu-north-1\//),
    ]);
    expect(other.problem.code).toBe(ProblemCode.MODEL_AUTH);
  });

  test("Bedrock assumes the session's role, through its proxy, once for several requests", async () => {
    const dir = await mkdtemp(`${tmpdir()}/aws-`);
    await writeFile(`${dir}/token`, 'identity');
    const env = {
      AWS_REGION: 'eu-west-1',
      AWS_ROLE_ARN: 'arn:aws:iam::1:role/coder',
      AWS_WEB_IDENTITY_TOKEN_FILE: `${dir}/token`,
      // The mock is no STS: only the proxy can answer.
      AWS_ENDPOINT_URL_STS: mock.url,
      HTTP_PROXY: wire.url,
    };
    await toolTurn(await defaultOf('amazon-bedrock', env));
    expect(sent().headers).toMatchObject({
      authorization: expect.stringContaining('Credential=ASIAROLE/'),
      'x-amz-security-token': 'role-token',
    });
    expect(
      wire.requests.filter(({ body }) => String(body).includes('WebIdentityToken=identity')),
    ).toHaveLength(1);
  });

  test("Bedrock's address follows the session's profile", async () => {
    const dir = await mkdtemp(`${tmpdir()}/aws-`);
    await writeFile(`${dir}/config`, '[default]\nregion=us-west-2\nuse_fips_endpoint=true\n');
    const query = { regionOfModel: undefined, usualRegion: 'us-east-1', needsCredentials: false };
    expect(await awsSettings(query, { AWS_CONFIG_FILE: `${dir}/config` })).toEqual({
      region: 'us-west-2',
      baseUrl: 'https://bedrock-runtime-fips.us-west-2.amazonaws.com/',
    });
  });

  test('Bedrock says so if there are none', async () => {
    expect((await ask(await defaultOf('amazon-bedrock', { AWS_REGION: 'eu-west-1' }))).problem).toMatchObject(
      {
        code: ProblemCode.MODEL_AUTH,
        message: expect.stringContaining('No cloud credentials for amazon-bedrock'),
      },
    );
  });

  test("Vertex's request has the token that the session's credentials are traded for", async () => {
    const dir = await mkdtemp(`${tmpdir()}/vertex-`);
    const credentials = {
      type: 'external_account',
      audience: '//iam.googleapis.com/locations/global/workforcePools/pool/providers/provider',
      subject_token_type: 'urn:ietf:params:oauth:token-type:jwt',
      token_url: `${wire.url}/token`,
      credential_source: { file: `${dir}/token` },
    };
    await writeFile(`${dir}/token`, 'identity');
    await writeFile(`${dir}/credentials.json`, JSON.stringify(credentials));
    const env = {
      GOOGLE_CLOUD_PROJECT: 'project',
      GOOGLE_APPLICATION_CREDENTIALS: `${dir}/credentials.json`,
    };
    await toolTurn(await defaultOf('google-vertex', env));
    expect(sent()).toMatchObject({
      url: expect.stringMatching(/^\/aiplatform.googleapis.com\/v1\/projects\/project\/locations\/global\//),
      headers: { authorization: 'Bearer short-lived' },
    });
  });
});
