import { spawn } from 'node:child_process';
import { mkdirSync, utimesSync } from 'node:fs';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { readChatGptSignIn, readLogins } from '@coppice/profile';
import { ProblemCode } from '@coppice/protocol';
import { bundleScript } from '@coppice/testing/bundle-script';
import { makeTempDir } from '@coppice/testing/servers';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { chatGptToken } from './chatgpt';
import { signInToChatGpt } from './chatgpt-sign-in';
import { fakeBrowser } from './test-support/fake-browser';
import { FakeIssuer } from './test-support/fake-issuer';

const NEAR_EXPIRY_SECONDS = 240;
const EXPIRED_SECONDS = 0.001;
const ENDED = {
  code: ProblemCode.MODEL_AUTH,
  message: expect.stringContaining('run `coppice login chatgpt`'),
};

let issuer: FakeIssuer;
let dir: string;

beforeEach(async () => {
  issuer = await FakeIssuer.start();
  dir = makeTempDir();
});
afterEach(() => issuer.close());

const token = (): Promise<string> => chatGptToken(dir, {}, issuer.origin);

async function signInFor(lifetimeSeconds: number): Promise<void> {
  issuer.grantChanges = { expires_in: lifetimeSeconds };
  const browser = fakeBrowser((page) => issuer.approve(page));
  await signInToChatGpt(dir, {}, browser, { origin: issuer.origin });
  issuer.grantChanges = {};
}

/** Its first line says that it has seen the old token, and its second is the token that it got. */
const ASK_FOR_TOKEN = `
  import { readChatGptSignIn } from '@coppice/profile';
  import { chatGptToken } from './chatgpt';
  const [dir, origin] = process.argv.slice(2);
  // This fills the cache, so the call below reads the old token before it yields.
  await readChatGptSignIn(dir);
  const token = chatGptToken(dir, {}, origin);
  console.log('asking');
  console.log(await token);`;

function startProcess(script: string): () => Promise<unknown> {
  const child = spawn(process.execPath, [script, dir, issuer.origin], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  return async () => (await lines.next()).value as unknown;
}

test('a token with time left is used as it is', async () => {
  await signInFor(3600);
  expect(await token()).toBe('access-1');
  expect(issuer.refreshes).toEqual([]);
});

test('calls in one process share a refresh, whose new tokens are saved', async () => {
  await signInFor(NEAR_EXPIRY_SECONDS);
  expect(await Promise.all([token(), token(), token()])).toEqual(['access-2', 'access-2', 'access-2']);
  expect(issuer.refreshes).toEqual([
    {
      grant_type: 'refresh_token',
      client_id: 'oaiapp_1',
      refresh_token: 'refresh-1',
      resource: 'https://api.openai.com/v1',
    },
  ]);
  expect((await readChatGptSignIn(dir))?.tokens).toMatchObject({ refreshToken: 'refresh-2' });
});

test('two processes that find the same old token spend it once', async () => {
  await signInFor(EXPIRED_SECONDS);
  const script = await bundleScript(ASK_FOR_TOKEN, import.meta.url);
  const processes = [startProcess(script), startProcess(script)];
  const nextLines = (): Promise<unknown[]> => Promise.all(processes.map((nextLine) => nextLine()));
  issuer.hold = nextLines();
  expect(await issuer.hold).toEqual(['asking', 'asking']);
  expect(await nextLines()).toEqual(['access-2', 'access-2']);
  expect(issuer.refreshes).toHaveLength(1);
});

test('the lock of a process that died is taken over', async () => {
  await signInFor(EXPIRED_SECONDS);
  mkdirSync(join(dir, 'logins.yml.lock'));
  utimesSync(join(dir, 'logins.yml.lock'), 0, 0);
  expect(await token()).toBe('access-2');
});

test('through a passing failure, the old token serves while it is valid', async () => {
  await signInFor(NEAR_EXPIRY_SECONDS);
  issuer.failures.push([503]);
  expect([await token(), await token()]).toEqual(['access-1', 'access-2']);
});

test.each([503, 429, 403])(
  'with an expired token, HTTP %d can be retried and costs nothing',
  async (status) => {
    await signInFor(EXPIRED_SECONDS);
    issuer.failures.push([status]);
    await expect(token()).rejects.toMatchObject({ code: ProblemCode.MODEL_UNAVAILABLE, retryable: true });
    expect(await token()).toBe('access-2');
  },
);

test('a sign-in that OpenAI ended says what to do, is not tried again, and keeps its client', async () => {
  await signInFor(NEAR_EXPIRY_SECONDS);
  issuer.endSessions();
  await expect(token()).rejects.toMatchObject(ENDED);
  await expect(token()).rejects.toMatchObject(ENDED);
  expect(issuer.refreshes).toHaveLength(1);
  expect((await readLogins(dir)).chatgpt).toMatchObject({ clientId: 'oaiapp_1' });
  expect(await readChatGptSignIn(dir)).toEqual({ email: 'ada@example.com' });
});

test('a client that OpenAI no longer knows is registered anew', async () => {
  await signInFor(EXPIRED_SECONDS);
  issuer.failures.push([401, { error: 'invalid_client' }]);
  await expect(token()).rejects.toMatchObject(ENDED);
  await signInFor(3600);
  expect((await readLogins(dir)).chatgpt).toMatchObject({ clientId: 'oaiapp_2' });
});

test("the refresh goes through the session's proxy", async () => {
  await signInFor(EXPIRED_SECONDS);
  const gone = await FakeIssuer.start();
  const { origin } = gone;
  gone.close();
  await expect(chatGptToken(dir, {}, origin)).rejects.toMatchObject({ code: ProblemCode.MODEL_UNAVAILABLE });
  // A request for plain http reaches a proxy as it would the server, so the issuer can play one.
  expect(await chatGptToken(dir, { HTTP_PROXY: issuer.origin }, origin)).toBe('access-2');
});
