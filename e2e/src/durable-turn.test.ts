import { randomBytes } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { uploadAttachment } from '@coppice/client';
import png from '@jimp/js-png';
import { imageMeta } from 'image-meta';
import { describe, expect, test } from 'vitest';
import { makeRepository } from './support/repository';
import { ANY_MODE, useWorld } from './support/world';

describe('a durable turn', () => {
  const world = useWorld(ANY_MODE);

  test('usage and cost are recorded for each reply, and add up', async () => {
    const session = await world.converse();
    world.model.callTools([{ name: 'find', arguments: {} }], {
      usage: { inputTokens: 1000, outputTokens: 100 },
    });
    world.model.replyWith({ text: 'Empty.', usage: { inputTokens: 3000, outputTokens: 200 } });
    await session.turn('What is here?');
    await session.caughtUp();

    const usages = session.entries.flatMap(({ body }) => body.kind.assistantMessage?.usage ?? []);
    expect(usages.map(({ costUsd }) => costUsd)).toEqual([
      expect.closeTo(0.002, 9),
      expect.closeTo(0.005, 9),
    ]);
    expect(session.session.usage).toMatchObject({
      inputTokens: 4000,
      outputTokens: 300,
      costUsd: expect.closeTo(0.007, 9),
    });
  });

  test('a key that made a session leads back to it', async () => {
    world.model.replyWith('Once');
    const chat = async () =>
      (await world.cluster.cli(['chat', '--json', '--submission-id', 'nightly-7', 'Say it once'])).json;
    const first = await chat();
    expect(await chat()).toMatchObject({ sessionId: first.sessionId, runId: first.runId, answer: 'Once' });
    expect(world.model.requests).toHaveLength(1);
  });

  test('two clients that prompt one session at once are both answered, in order, in one thread', async () => {
    const session = await world.converse();
    world.model.respondBy(({ prompt }) => `Answer to ${prompt}`);
    const results = await Promise.all(
      ['red', 'blue'].map((text) => world.cluster.cli(['chat', '--json', '--session', session.id, text])),
    );

    expect(results.map(({ json }) => json.answer)).toEqual(['Answer to red', 'Answer to blue']);
    const [earlier, later] = world.model.requests.map(({ prompt }) => prompt);
    expect(await session.transcript()).toEqual([
      `user: ${earlier}`,
      `model: Answer to ${earlier}`,
      `user: ${later}`,
      `model: Answer to ${later}`,
    ]);
    expect(session.entries.map(({ parentId }) => parentId)).toEqual([0, 1, 2, 3]);
  });

  test('one runner works on many sessions at once', async () => {
    const held = Array.from({ length: 20 }, () => world.model.holdAfter());
    const sessions = await Promise.all(held.map(() => world.converse()));
    const results = Promise.all(sessions.map((session) => session.turn('Wait for the others')));
    await Promise.all(held.map(({ reached }) => reached));
    for (const reply of held) reply.release('Together');
    expect(await results).toEqual(held.map(() => ({ outcome: 'completed', answer: 'Together' })));
  });

  test('a huge image and a very wide one are shrunk, and a later prompt still runs', async () => {
    const session = await world.converse();
    // Choosing a filter for each row is slow.
    const noise = (width, height) =>
      png().encode({ width, height, data: randomBytes(width * height * 4) }, { filterType: 0 });
    const bytes = noise(1300, 1300);
    expect(bytes.length).toBeGreaterThan(6_000_000);
    const huge = await uploadAttachment(world.link, 'default', {
      name: 'huge.png',
      mediaType: 'image/png',
      bytes,
    });
    writeFileSync(join(session.session.cwd, 'wide.png'), noise(20_000, 10));
    world.model.callTools([{ name: 'read', arguments: { path: 'wide.png' } }]);
    world.model.replyWith('Noise');
    await session.turn('', { message: { text: 'Compare these', attachments: [huge] } });

    world.model.replyWith('Still noise');
    expect(await session.turn('And now?')).toEqual({ outcome: 'completed', answer: 'Still noise' });

    const urls = world.model.lastRequest.messages.flatMap(({ images = [] }) => images);
    expect(urls.map((url) => imageMeta(Buffer.from(url.split(',')[1], 'base64')))).toMatchObject([
      { width: 1300, height: 1300 },
      { width: 2000, height: 1 },
    ]);
    expect(urls[0].length).toBeLessThan(5_000_000);
  });

  test("a blob that isn't stored is an error that the model reads", async () => {
    const session = await world.converse();
    world.model.callTools([{ name: 'read', arguments: { path: `blob:${'a'.repeat(64)}` } }]);
    world.model.replyWith('Gone');
    await session.turn('Look');
    expect(await session.transcript()).toContain('read: error');
    expect(world.model.lastRequest.messages.at(-1).text).toContain('no blob');
  });

  test('instructions come from the repository root down, and stay the same until a reload', async () => {
    const root = makeRepository(world.newDirectory());
    const cwd = join(root, 'packages', 'api');
    mkdirSync(cwd, { recursive: true });
    writeFileSync(join(cwd, 'claude.md'), 'Near rule');
    const session = await world.converse({ cwd });
    world.model.respondBy(() => 'OK');

    await session.turn('one');
    writeFileSync(join(cwd, 'claude.md'), 'Edited rule');
    await session.turn('two');
    await session.call(({ sessions }) => sessions.reloadSession({ sessionId: session.id }));
    await session.turn('three');

    const [first, second, third] = world.model.requests.map(({ instructions }) => instructions);
    expect(first).toMatch(/node sum\.test\.js[^]*Near rule/);
    expect(second).toBe(first);
    expect(third).toContain('Edited rule');
  });
});
