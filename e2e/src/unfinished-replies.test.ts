import { describe, expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);

const cut = (text, rest = {}) => ({ text, end: 'length', ...rest });
const script = (...replies) => replies.forEach((reply) => world.model.replyWith(reply));
const prompts = () => world.model.requests.map(({ prompt }) => prompt);
const REMINDER = expect.stringContaining('no text and no tool call');

describe('an empty reply', () => {
  test('is retried with a reminder, is paid for, and fails the run; the next prompt works', async () => {
    const session = await world.converse();
    script({}, ' \n', { reasoning: 'Hm' }, {}, 'Here');
    const { exitCode, json } = await world.cluster.cli(['chat', '--json', '--session', session.id, 'one']);
    expect({ exitCode, ...json }).toMatchObject({
      exitCode: 1,
      outcome: 'failed',
      error: { code: 'no-answer', message: expect.stringContaining('fake/coder gave no answer') },
      usage: { inputTokens: 400, outputTokens: 40 },
    });

    expect(await session.turn('two')).toEqual({ outcome: 'completed', answer: 'Here' });
    expect(prompts()).toEqual(['one', REMINDER, REMINDER, REMINDER, expect.stringMatching(/two$/)]);
    expect(await session.transcript()).toEqual(['user: one', 'user: two', 'model: Here']);
  });

  test("goes to a virtual model's next real one", async () => {
    world.configure({ virtualModels: { best: ['fake/thinker', 'fake/coder'] } });
    const session = await world.converse({ settings: { model: 'best' } });
    script({ reasoning: 'Hm' }, 'Here');
    expect(await session.turn('go')).toEqual({ outcome: 'completed', answer: 'Here' });
    expect(world.model.requests.map(({ model }) => model)).toEqual(['thinker', 'coder']);
  });

  test("from a spawned agent is an error for the agent's parent", async () => {
    world.configure({ retry: { maxRetries: 0 } });
    const session = await world.converse();
    script({ toolCalls: [{ name: 'task', arguments: { prompt: 'look' } }] }, {}, 'It failed');
    await session.turn('go');
    expect(await session.transcript()).toContain('task: error');
    expect(world.model.lastRequest.messages.at(-1).text).toContain('gave no answer');
  });
});

describe('a reply that is cut at the output limit', () => {
  test('is continued, and the answer is whole', async () => {
    const session = await world.converse();
    script(cut('Hel'), cut('lo, wor'), 'ld', cut('Good'), 'bye');
    const { exitCode, stdout } = await world.cluster.cli(['chat', '--session', session.id, 'greet']);
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: 'Hello, world\n' });
    expect(await session.turn('leave')).toEqual({ outcome: 'completed', answer: 'Goodbye' });
    expect(prompts()[1]).toMatch(/cut at the output limit.*smaller pieces/s);
  });

  test('runs no call, and is no part of an answer that follows other work', async () => {
    const session = await world.converse();
    const toolCalls = [{ name: 'write', arguments: { path: 'a', content: 'x' } }];
    script(cut('Writing', { toolCalls }), cut('', { toolCalls }), { toolCalls }, cut('Do'), 'ne');
    expect(await session.turn('write')).toEqual({ outcome: 'completed', answer: 'Done' });
    expect((await session.transcript()).filter((line) => line.startsWith('write'))).toEqual(['write: ok']);
  });

  test('keeps a plan whole', async () => {
    const session = await world.converse({ settings: { planning: true } });
    script(cut('<proposed_plan>Step o'), 'ne</proposed_plan>');
    await session.turn('plan');
    await session.caughtUp();
    expect(session.entries.at(-1).body.kind.plan).toEqual({ text: 'Step one' });
  });

  test('fails the run the third time in a row', async () => {
    script(cut('a'), cut('b'), cut('c'));
    const { exitCode, json } = await world.cluster.cli(['chat', '--json', 'write']);
    expect({ exitCode, ...json }).toMatchObject({
      exitCode: 1,
      outcome: 'failed',
      answer: 'abc',
      error: { code: 'output-limit' },
    });
  });
});

describe('a call that is repeated', () => {
  test('and fails draws a note, and then ends the run', async () => {
    const session = await world.converse();
    world.model.respondBy(() => ({ toolCalls: [{ name: 'read', arguments: { path: 'missing' } }] }));
    expect(await session.turn('go')).toMatchObject({
      outcome: 'failed',
      problem: expect.stringContaining('the same call of read 8 times'),
    });
    const isNote = (prompt) => prompt.includes('the same calls 4 times');
    expect([prompts().findIndex(isNote), prompts().length]).toEqual([4, 8]);
  });

  test.each([
    ['a job', (id) => ({ name: 'job', arguments: { action: 'read', id, waitSeconds: 0.001 } })],
    ['a file', () => ({ name: 'bash', arguments: { command: 'sleep 0.001; test -f done' } })],
  ])('to wait for %s is no loop', async (_, waitFor) => {
    const session = await world.converse();
    const start = { name: 'bash', arguments: { command: 'tail -f /dev/null', background: true } };
    world.model.callTools([start]);
    world.model.respondBy(({ messages }) => {
      const results = messages.filter(({ role }) => role === 'tool');
      const [id] = /job-\w+/.exec(results[0].text);
      if (results.length <= 11) return { toolCalls: [waitFor(id)] };
      return results.length === 12
        ? { toolCalls: [{ name: 'job', arguments: { action: 'stop', id } }] }
        : 'Done';
    });
    expect(await session.turn('wait')).toEqual({ outcome: 'completed', answer: 'Done' });
    expect(await session.transcript()).not.toContain('note');
  });
});
