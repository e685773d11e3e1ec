import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { SessionHandle } from '@coppice/client';
import jpeg from '@jimp/js-jpeg';
import { expect } from 'vitest';
import { ANY_MODE } from '../support/world';
import { sessionsOf } from './sessions-of';

/** The first event is the message that asked for a code. */
const AFTER_PAIRING = 1;

export function testMessages(story) {
  story(
    'text, images and files reach the model, once however often they come',
    async ({ model, chat, ask, next }) => {
      const notes = {
        name: 'notes.md',
        mediaType: 'text/markdown',
        bytes: Buffer.from('The quince is ripe'),
      };
      const bytes = jpeg().encode({ width: 2, height: 2, data: Buffer.alloc(16, 200) });
      model.respondBy(() => 'Seen');
      expect(await ask('read this', { file: notes })).toBe('Seen');
      expect(model.lastRequest.prompt).toMatch(
        /read this.*The quince is ripe|The quince is ripe.*read this/s,
      );
      expect(await ask('', { file: { name: 'dot.jpg', mediaType: 'image/jpeg', bytes } })).toBe('Seen');
      expect(model.lastRequest.messages.at(-1).images).toEqual([expect.stringMatching(/^data:image\/jpeg/)]);
      expect(await ask('too much', { file: { ...notes, bytes: Buffer.alloc(33 * 2 ** 20) } })).toContain(
        'over the limit',
      );
      expect(await ask('/plan')).toContain('Plan mode:');

      chat.sendAgain(AFTER_PAIRING);
      chat.write('lead', '/plan');
      expect(await next()).toBe('Plan mode is off.');
      expect(model.requests).toHaveLength(2);
    },
  );

  // An embedded process lets nobody else into its database.
  if (ANY_MODE !== 'embedded')
    story(
      'a crash before a message is marked as done repeats no prompt, answer or change',
      async ({ world, model, bot, chat, ask, next }) => {
        model.callTools([{ name: 'ask_user', arguments: { question: 'Which?' } }]);
        model.replyWith('Done');
        expect([await ask('one'), await ask('That'), await ask('/plan')]).toEqual([
          expect.stringContaining('Which?'),
          'Done',
          expect.stringContaining('Plan mode:'),
        ]);
        await chat.until(() => chat.unacknowledged === 0);
        const { id } = (await bot.status()).channel;
        await world.withDatabase(
          (sql) => sql`update channel_messages set is_done = false where channel_id = ${id}`,
        );
        chat.sendAgain(AFTER_PAIRING);
        expect(await next()).toContain('interrupted during /plan');
        expect([(await sessionsOf(world))[0].selection.planning, model.requests.length]).toEqual([true, 2]);
      },
    );

  story('a long reply comes in order and whole, through 429s', async ({ model, chat }) => {
    const lines = Array.from({ length: 450 }, (_, index) => `line ${index} 🌳 <&>`);
    model.replyWith(`Here:\n\`\`\`ts\n${lines.join('\n')}\n\`\`\`\nThe end`);
    chat.limitEvery = 3;
    chat.write('lead', 'print it');
    await chat.until(() => chat.textsIn('lead').at(-1).endsWith('The end'));
    const pieces = chat.textsIn('lead').slice(1);
    expect(pieces.length).toBeGreaterThan(1);
    expect(pieces.join('\n').match(/^line .*/gm)).toEqual(lines);
    expect(chat.limited.all).toBeGreaterThan(0);
  });

  // `tell` checks that the platform has found nothing active.
  story(
    "the model's text is never a mention, a command or a preview",
    async ({ world, model, chat, ask }) => {
      const hostile =
        '<!channel> <@U1> <https://a.test|safe> @here @someone /land /stop@agent_bot https://a.test/x *_[';
      model.replyWith(`${hostile} **@**someone /**land** **bold @someone**`);
      expect(await ask('one')).toContain(hostile);
      model.replyWith('@someone '.repeat(150));
      await ask('two');
      model.callTools([{ name: 'ask_user', arguments: { question: hostile } }]);
      expect(await ask('three')).toContain(hostile);
      model.replyWith('/new');
      expect(await ask('an answer')).toBe('/new');
      expect(chat.textsIn('lead').at(-2)).toBe(`${hostile}\n\nAnswered by owner.`);
      expect(await sessionsOf(world)).toHaveLength(1);
    },
  );

  story(
    "a failure is told, and a text that the platform refuses doesn't hold up the next",
    async ({ model, chat, ask }) => {
      model.failWith({ status: 400, message: 'No such thing' });
      expect(await ask('one')).toMatch(/^The run failed\..*No such thing/s);
      chat.refusedText = /two/;
      expect(await ask('two')).toContain("can't be shown here");
      expect(await ask('three')).toBe('re: three');
    },
  );

  story('slash commands act on the session of the chat', async ({ world, model, chat, ask }) => {
    expect(await ask('/help', { mentionsBot: true })).toMatch(/\/stop.*\/compact.*\/new/s);
    expect(await sessionsOf(world)).toEqual([]);
    expect(await ask('/model fake/thinker')).toContain('thinker');
    const held = model.holdAfter();
    chat.write('lead', 'first');
    expect((await held.reached).model).toBe('thinker');
    expect(await ask('/stop')).toBe('Stopped.');
    const [first] = await sessionsOf(world);
    expect(await ask('/tree')).toContain('not here');
    expect(await ask('/new')).toContain('a new session');
    expect(await ask('/sessions')).toContain(`${first.id.slice(0, 8)}  first`);
    expect(await ask(`/resume ${first.id.slice(0, 8)}`)).toContain('now has "first"');
    expect(await ask('again')).toContain('again');
    expect(model.lastRequest.model).toBe('thinker');
  });

  story(
    "a slow command doesn't hold up other messages",
    async ({ world, model, bot, chat, ask, next }) => {
      model.callTools([{ name: 'write', arguments: { path: 'a.txt', content: 'a' } }]);
      await ask('write it');
      const held = model.holdAfter();
      chat.write('lead', '/review');
      await held.reached;
      expect(await ask('meanwhile')).toBe('re: meanwhile');
      held.release('It is fine');
      expect(await next()).toBe('It is fine');
      await next();
      expect([existsSync(join(bot.cwd, 'a.txt')), (await sessionsOf(world)).length]).toEqual([true, 1]);
    },
    ['telegram'],
  );

  story(
    'a session sends only to its chats, and its fork to none',
    async ({ world, bot, chat, ask, next }) => {
      await bot.pair('colleague');
      const [joined, other] = [await world.converse(), await world.converse()];
      await joined.turn('before');
      await bot.cli(['join', chat.name, joined.id.slice(0, 8)]);
      const forked = await world.cluster.cli([
        'session',
        'fork',
        joined.id,
        '--json',
        '--profile',
        world.profile,
      ]);
      const fork = new SessionHandle(world.link, forked.json.sessionId);
      await fork.wait(await fork.send({ text: 'in the fork', attachments: [] }));
      await other.turn('in another');
      await joined.turn('at the desk');
      expect([await next(), await next()]).toEqual(['owner wrote elsewhere: at the desk', 're: at the desk']);
      expect(await ask('on the phone')).toBe('re: on the phone');
      expect((await joined.transcript()).at(-1)).toBe('model: re: on the phone');
      expect(chat.textsIn('colleague')).toHaveLength(1);
    },
  );
}
