import { mkdirSync, statSync } from 'node:fs';
import { join } from 'node:path';
import { startFakeModel } from '@coppice/testing';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ANY_MODE, startClusterIn } from './support/world';

let model, cluster;
beforeAll(async () => {
  model = await startFakeModel();
  cluster = await startClusterIn(ANY_MODE, { config: model.config });
}, 180_000);
afterEach(() => {
  model.reset();
  cluster.writeConfig(model.config);
});
afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

const json = async (...args) => (await cluster.cli(['--json', ...args])).json;

describe('a finished session', () => {
  let sessionId;
  beforeAll(async () => {
    model.callTools([{ name: 'find', arguments: { pattern: '*' } }]);
    model.replyWith('Nothing here.');
    ({ sessionId } = await json('chat', 'look around'));
  });

  test('is listed, shown and replayed', async () => {
    const [list, show, context, watch] = await Promise.all([
      json('session', 'list'),
      json('session', 'show', sessionId.slice(0, 6).toUpperCase()),
      json('session', 'context', sessionId),
      cluster.cli(['session', 'watch', sessionId, '--cursor', '0', '--until-idle']),
    ]);
    expect(list).toMatchObject({
      sessions: [{ sessionId, title: 'look around', cwd: cluster.workDir }],
      nextCursor: null,
    });
    expect(show).toMatchObject({
      sessionId,
      profile: 'default',
      leafId: context.entries.at(-1).entryId,
      status: 'idle',
      pendingInputs: 0,
      counts: { userMessages: 1, assistantMessages: 2, toolCalls: 1, toolResults: 1, compactions: 0 },
    });
    expect(context.entries.at(-1)).toMatchObject({ kind: 'assistant-message', text: 'Nothing here.' });
    expect(watch.stdout).toMatch(/> look around\n● find \*\n[^]*Nothing here.\nThe run completed.\n$/);
  });

  test('is not found from another profile, even by its full id', async () => {
    mkdirSync(join(cluster.home, 'profiles/other'));
    const { exitCode, json } = await cluster.cli([
      'session',
      'show',
      sessionId,
      '--profile',
      'other',
      '--json',
    ]);
    expect({ exitCode, ...json }).toMatchObject({ exitCode: 1, error: { code: 'not-found' } });
  });

  test('changes its model and tools, and keeps them over a reload', async () => {
    await json('session', 'model', sessionId, 'fake/thinker', '--effort', 'High');
    await json('session', 'tools', sessionId, 'none');
    await json('config', 'set', 'approval', 'auto');
    expect(await json('session', 'reload', sessionId)).toMatchObject({
      model: 'fake/thinker',
      effort: 'high',
      tools: [],
      approval: 'auto',
    });
  });
});

test('waiting messages are listed, changed, and returned by an abort', async () => {
  const reply = model.holdAfter('Working');
  const { sessionId } = await json('chat', '--no-wait', 'first task');
  await reply.reached;
  for (const key of ['alpha', 'beta', 'gamma'])
    await json('chat', '--no-wait', '-s', sessionId, '--submission-id', key, key);
  const queue = (...args) => json('session', 'queue', sessionId, ...args);

  await Promise.all([queue('steer', 'g'), queue('update', 'alpha', 'new', 'text'), queue('cancel', 'beta')]);
  const [list, peek, stale, modes, stray] = await Promise.all([
    queue('list'),
    queue('peek'),
    queue('update', 'alpha', '--revision', '1', 'late'),
    queue('modes', '--follow-up', 'all'),
    queue('clear', '--steering', 'all'),
  ]);
  expect(list.inputs).toMatchObject([
    { submissionId: 'gamma', queue: 'steering' },
    { submissionId: 'alpha', queue: 'follow-up', text: 'new text', revision: 2 },
  ]);
  expect(peek).toMatchObject({ steering: { count: 1 }, followUp: { next: { submissionId: 'alpha' } } });
  expect([stale.error.code, stray.error.code]).toEqual(['conflict', 'usage']);
  expect(modes.modes).toEqual({ steering: 'one-at-a-time', followUp: 'all' });
  expect((await cluster.cli(['session', 'abort', sessionId, '--return-inputs'])).stdout).toBe(
    'gamma\n\nnew text\n',
  );
});

test("a retry's wait is cancelled", async () => {
  model.failWith({ status: 429, retryAfterSeconds: 55 });
  const chat = cluster.spawnCli(['chat', '--stream-json', 'do it']);
  const { sessionId } = JSON.parse((await chat.printed('Retry 1 of 3')).split('\n')[0]);
  await json('session', 'cancel-retry', sessionId);
  expect((await chat.result).exitCode).toBe(1);
});

test('a denial reaches the model, and "always" holds for the next session', async () => {
  const call = [{ name: 'bash', arguments: { command: 'touch file' } }];
  for (const reply of [{ toolCalls: call }, { toolCalls: call }, 'Done.', { toolCalls: call }, 'Again.'])
    model.replyWith(reply);
  const { sessionId } = await json('chat', 'do it');
  expect(await json('session', 'deny', sessionId, 'ask', 'nicely')).toMatchObject({ outcome: 'suspended' });
  expect(model.lastRequest.messages.at(-1).text).toContain('ask nicely');
  expect(await json('session', 'approve', sessionId, '--always')).toMatchObject({ outcome: 'completed' });
  expect(await json('chat', 'do it again')).toMatchObject({ outcome: 'completed', answer: 'Again.' });
});

test('config takes a good value, and refuses a bad one', async () => {
  await json('config', 'set', 'retry.maxRetries', '5');
  expect(await json('config', 'set', 'retry.maxRetries', 'many')).toMatchObject({
    error: { code: 'bad-config' },
  });
  expect((await cluster.cli(['config', 'get', 'retry.maxRetries'])).stdout).toBe('5\n');
  await json('config', 'unset', 'retry.maxRetries');
  expect((await cluster.cli(['config', 'show'])).stdout).toContain('retry.maxRetries: 3\n');
  cluster.writeConfig({ modle: 'demo' });
  expect((await json('config', 'check')).error.message).toMatch(/config\.yml.*modle/s);
});

test('login saves a key from stdin for its owner alone, and never prints it', async () => {
  const { path } = (await cluster.cli(['login', 'Fake', '--json'], { stdin: '\ufeffnot-a-real-key\r\n' }))
    .json;
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect((await json('login', '--list')).providers).toContainEqual({
    provider: 'fake',
    saved: true,
    variable: null,
  });
  const misplaced = await cluster.cli(['login', 'not-a-real-key']);
  expect(misplaced).toMatchObject({ exitCode: 2, stderr: expect.not.stringContaining('not-a-real-key') });
  expect(await json('login', 'fake', '--remove')).toMatchObject({ removed: true });
});

test('models lists and searches, and gives each reason once', async () => {
  const [own, found, none, all] = await Promise.all([
    cluster.cli(['models']),
    cluster.cli(['models', 'SONNET', '5.5']),
    cluster.cli(['models', 'no', 'such', 'thing']),
    json('models', 'e'),
  ]);
  expect(own.stdout).toMatch(/^fake\/coder +200k +\$1 +\$10 +yes +The default\.$/m);
  expect(own.stdout).toMatch(/run: coppice models WORDS\n$/);
  expect(found.stdout).toMatch(/^MODEL .*\nanthropic\/claude-sonnet-5-5 +1M +\$2 +\$10 +no\n/);
  expect(found.stdout.match(/^amazon-bedrock\//gm).length).toBeGreaterThan(1);
  expect(found.stdout.match(/no API key for amazon-bedrock/g)).toHaveLength(1);
  expect(none).toMatchObject({ exitCode: 0, stdout: "No model's name has all of these words.\n" });
  // A page holds a thousand.
  expect(all.models.length).toBeGreaterThan(1000);
});

test('doctor --online sends one request, and explains the answer', async () => {
  model.callTools([{ name: 'ping', arguments: { word: 'hello' } }]);
  const called = await cluster.cli(['doctor', '--online']);
  expect(called.stdout).toMatch(/ok +model +fake\/coder answered in .*: \d+ tokens in, \d+ out, \$0\.\d+\./);
  expect(called).toMatchObject({ exitCode: 0, stdout: expect.stringMatching(/ok +tools +It called/) });

  model.replyWith('I have no tools.');
  const talked = await cluster.cli(['doctor', '--online', '--model', 'fake/thinker']);
  expect(talked.stdout).toMatch(/problem +tools .*\n +It wrote: I have no tools\.\n.*--jinja/);
  expect(talked.exitCode).toBe(1);

  model.failWith({ status: 429, message: 'Slow down' });
  expect((await json('doctor', '--online')).checks).toContainEqual({
    name: 'model',
    status: 'problem',
    message: expect.stringContaining('HTTP 429: Slow down'),
    advice: expect.stringContaining('Try again'),
  });
  expect(model.requests.map((request) => request.model)).toEqual(['coder', 'thinker', 'coder']);
});
