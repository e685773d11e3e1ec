import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startFakeModel } from '@coppice/testing';
import { afterAll, afterEach, beforeAll, expect, test } from 'vitest';
import { openTerminal } from './support/terminal';
import { ANY_MODE, startClusterIn } from './support/world';

let model, cluster;
const terminals = [];
beforeAll(async () => {
  model = await startFakeModel();
  cluster = await startClusterIn(ANY_MODE, { config: { ...model.config, approval: 'ask' } });
}, 180_000);
afterEach(() => {
  for (const terminal of terminals.splice(0)) terminal.kill();
  model.reset();
});
afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

function inTerminal(words) {
  const terminal = openTerminal(cluster, words);
  terminals.push(terminal);
  return terminal;
}

const bash = (command) => ({ name: 'bash', arguments: { command } });

test('approvals and a clarification are asked in place', async () => {
  const file = join(cluster.workDir, 'a.txt');
  writeFileSync(file, 'old\n');
  model.callTools([{ name: 'edit', arguments: { path: 'a.txt', oldText: 'old', newText: 'new' } }]);
  model.callTools([bash('touch unwanted')]);
  model.callTools([{ name: 'ask_user', arguments: { question: 'What now?' } }]);
  model.replyWith('All done.');
  const terminal = inTerminal('"change it"');

  expect(await terminal.shows('Allow?')).toMatch(/-old\s+\+new\s+"Session" or "always" would allow: edit/);
  terminal.type('\r');
  await terminal.shows('Allow?');
  expect(readFileSync(file, 'utf8')).toBe('old\n');
  terminal.type('y\r');
  await terminal.shows('│ touch unwanted');
  terminal.type('n not needed\r');
  await terminal.shows('Your answer:');
  terminal.type('stop there\r');

  expect(await terminal.ended).toMatchObject({ exitCode: 0, screen: expect.stringContaining('All done.') });
  expect(readFileSync(file, 'utf8')).toBe('new\n');
  expect(existsSync(join(cluster.workDir, 'unwanted'))).toBe(false);
  const results = model.lastRequest.messages.filter(({ role }) => role === 'tool').map(({ text }) => text);
  expect(results.slice(1)).toEqual([expect.stringContaining('not needed'), 'stop there']);
});

test('the prompt goes away when another client answers first', async () => {
  model.callTools([bash('touch elsewhere')]);
  model.replyWith('Went on.');
  const terminal = inTerminal('"do it"');
  await terminal.shows('Allow?');
  const [{ sessionId }] = (await cluster.cli(['session', 'list', '--json'])).json.sessions;
  await cluster.cli(['session', 'approve', sessionId, '--no-wait']);
  const { exitCode, screen } = await terminal.ended;
  expect(screen).toMatch(/Another client answered first[^]*Went on/);
  expect(exitCode).toBe(0);
});

test('what was typed before a question was shown is no answer to it', async () => {
  const reply = model.holdAfter('Thinking');
  model.replyWith('Went on.');
  const terminal = inTerminal('"do it"');
  await terminal.shows('Thinking');
  terminal.type('yes\ralways');
  await terminal.shows('always');
  reply.release({ toolCalls: [bash('touch unread')] });
  await terminal.shows('Allow?');
  terminal.type('n\r');

  expect((await terminal.ended).exitCode).toBe(0);
  expect(existsSync(join(cluster.workDir, 'unread'))).toBe(false);
});

test.each([
  ['Ctrl+C', '\x03', 130],
  ['Ctrl+D', '\x04', 3],
])('%s at a prompt leaves the question open', async (_name, key, code) => {
  model.callTools([bash('touch later')]);
  const terminal = inTerminal('"do it"');
  await terminal.shows('Allow?');
  terminal.type(key);
  expect(await terminal.ended).toMatchObject({
    exitCode: code,
    screen: expect.stringMatching(/session approve .* --question/),
  });
});

test("login doesn't show the key", async () => {
  const terminal = inTerminal('login fake');
  await terminal.shows('API key for fake');
  terminal.type('not-a-real-key\r');
  expect(await terminal.ended).toMatchObject({
    exitCode: 0,
    screen: expect.not.stringContaining('not-a-real-key'),
  });
  expect(readFileSync(join(cluster.home, 'profiles/default/keys.yml'), 'utf8')).toContain('not-a-real-key');
});
