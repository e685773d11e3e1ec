import { mkdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { madeUpCodexToken, writeCodexAuth } from '@coppice/testing';
import { expect, test } from 'vitest';
import { useWorld } from './support/world';

// No test here may predict in the mode chatgpt-pro: the built product has no address for it but the real one.
const world = useWorld('in-process');
const cli = (...args) => world.cluster.cli(args);
const json = async (...args) => (await cli(...args, '--json')).json;

test('session predict asks only once it is turned on, and --api-key serves its own provider alone', async () => {
  world.model.respondBy(({ instructions }) =>
    instructions.startsWith('You predict') ? '{"suggestion":"commit it"}' : 'Fixed.',
  );
  const { sessionId } = await json('chat', '--api-key', 'for-chat', 'fix it');
  expect(await cli('session', 'predict', sessionId)).toMatchObject({
    stdout: '',
    stderr: expect.stringContaining('are off'),
  });

  const providers = {
    ...world.model.config.providers,
    other: { baseUrl: world.model.baseUrl, apiKeyEnv: 'OTHER_KEY' },
  };
  world.configure({ providers, composer: { predictions: { mode: 'custom', model: 'other/thinker' } } });
  await json('chat', '--session', sessionId, '--api-key', 'for-chat', 'and again');
  const { prediction } = await world.link.client.predictions.predict({ sessionId });
  expect(prediction.problem.message).toContain('no API key for other');
  expect(await json('session', 'predict', sessionId, '--api-key', 'for-other')).toEqual({
    prediction: 'commit it',
    outcome: 'predicted',
    reason: null,
    model: 'other/thinker',
    costUsd: 0,
  });
  expect(world.model.requests.map(({ headers }) => headers.authorization)).toEqual([
    'Bearer for-chat',
    'Bearer for-chat',
    'Bearer for-other',
  ]);
});

test("login codex adds accounts from Codex's file, and changes neither that nor the mode", async () => {
  const source = join(world.cluster.env.HOME, '.codex/auth.json');
  mkdirSync(join(source, '..'));
  writeFileSync(source, '{"tokens": made-up-secret');
  const refused = await cli('login', 'codex');
  expect(refused.stderr).toContain("auth.json isn't JSON");
  expect(refused.stderr).not.toContain('made-up-secret');

  const written = `\ufeff${readFileSync(writeCodexAuth(madeUpCodexToken('work')), 'utf8')}\r\n`;
  writeFileSync(source, written);
  const { path } = await json('login', 'codex');
  await json('login', 'codex', '--from', writeCodexAuth(madeUpCodexToken('home', 'plus', -1)));
  await json('login', 'codex');
  expect((await json('login', 'codex', '--list')).accounts).toEqual([
    { accountId: 'work', email: '', plan: 'pro', expired: false },
    { accountId: 'home', email: '', plan: 'plus', expired: true },
  ]);
  expect(statSync(path).mode & 0o777).toBe(0o600);
  expect(readFileSync(path, 'utf8')).not.toContain('made-up-refresh');
  expect(readFileSync(source, 'utf8')).toBe(written);
  expect((await cli('config', 'get', 'composer.predictions.mode')).stdout).toBe('off\n');
  expect(await json('login', 'codex', '--remove', '--account', 'work')).toMatchObject({ removed: 1 });
  expect(await world.link.client.predictions.getPredictionSettings({})).toMatchObject({
    hasProAccount: false,
  });
});
