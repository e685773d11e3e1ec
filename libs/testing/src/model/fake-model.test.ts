import { afterAll, beforeAll, beforeEach, expect, test } from 'vitest';
import { startFakeModel } from './fake-model';

let model;

beforeAll(async () => void (model = await startFakeModel()));
beforeEach(() => model.reset());
afterAll(() => model.stop());

const user = (content) => ({ role: 'user', content });
const call = (id, input = '{}') => ({
  role: 'assistant',
  tool_calls: [{ id, function: { name: 'read', arguments: input } }],
});
const result = (id) => ({ role: 'tool', tool_call_id: id, content: 'done' });

const ask = (messages, signal?) =>
  fetch(`${model.baseUrl}/chat/completions`, {
    method: 'POST',
    body: JSON.stringify({ model: 'coder', messages }),
    signal,
  });

test.each([
  ['have no result: a', [user('hi'), call('a'), user('again')]],
  ['have no result: a', [user('hi'), call('a')]],
  ['result without a call', [user('hi'), call('a'), result('a'), result('a')]],
  ['used twice', [user('hi'), call('a'), result('a'), call('a'), result('a')]],
  ["aren't a JSON object", [user('hi'), call('a', '[]'), result('a')]],
  ['is empty', [user(' ')]],
  ['ill-formed', [user('\ud83d')]],
  ['ill-formed', [user('a\0')]],
  ['first message', [call('a'), result('a')]],
  ['last message', [user('hi'), { role: 'assistant', content: 'hello' }]],
  ['no reply is scripted', [user('hi')]],
])('refuses, saying "%s"', async (reason, messages) => {
  const response = await ask(messages);
  expect(response.status).toBe(400);
  expect(await response.text()).toContain(reason);
  expect(model.refusals).toEqual([expect.stringContaining(reason)]);
});

test('plays the script in order, then the responder', async () => {
  model.respondBy(({ prompt }) => `Echo ${prompt}`);
  model.failWith({ status: 429, retryAfterSeconds: 7 });
  expect((await ask([user('one')])).headers.get('retry-after')).toBe('7');
  expect(await (await ask([user('two')])).text()).toContain('Echo two');
  expect(model.requests.map(({ prompt }) => prompt)).toEqual(['one', 'two']);
});

test('a held reply goes on when it is released', async () => {
  const held = model.holdAfter('First');
  const response = await ask([user('hi')]);
  expect((await held.reached).prompt).toBe('hi');
  held.release('Second');
  expect(await response.text()).toMatch(/First.*Second.*DONE/s);
});

test('a held reply notices a hang-up, and can still be released', async () => {
  const held = model.holdAfter('First');
  const client = new AbortController();
  await ask([user('hi')], client.signal);
  client.abort();
  await held.closed;
  held.release('Nobody hears');
  model.replyWith('Next');
  expect(await (await ask([user('hi')])).text()).toContain('Next');
  expect(model.refusals).toEqual([]);
});
