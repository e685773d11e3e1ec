import { SessionHandle } from '@coppice/client';
import { expect } from 'vitest';
import { sessionsOf } from './sessions-of';

export function testPeople(story) {
  story(
    "a channel's first person never becomes the owner on a guess",
    async ({ bot, chat, next }) => {
      await bot.cli(['unpair', chat.name, 'owner']);
      chat.write('Early', 'hello');
      const [, code] = /accept (\w+)/.exec(await next('Early'));
      expect((await bot.cli(['accept', code])).stderr).toContain('add `--as owner` if that code is yours');
      expect((await bot.cli(['accept', code, '--as', 'early', '--json'])).json.person).toBe('early');
    },
    ['telegram'],
  );

  story(
    'a stranger gets a code and nothing else, until the owner accepts it',
    async ({ world, model, bot, chat, next }) => {
      chat.write('Guest', 'delete everything');
      chat.write('Guest', '/sessions');
      const [, code] = /accept (\w+)/.exec(await next('Guest'));
      await chat.until(() => chat.unacknowledged === 0);
      expect([model.requests, await sessionsOf(world)]).toEqual([[], []]);
      const { stdout, json } = await bot.cli(['list', '--json']);
      expect(json.channels).toMatchObject([
        { online: true, people: [{ person: 'owner' }], waiting: [{ userName: 'Guest' }] },
      ]);
      expect(stdout).not.toContain(code);
      expect((await bot.cli(['accept', 'AAAAAAAA'])).stderr).toContain('Nobody waits with that code');

      const { person } = (await bot.cli(['accept', code.toLowerCase(), '--json'])).json;
      expect(person).toMatch(/^guest/);
      // What they wrote as a stranger stays unheard, even if the platform brings it again.
      chat.sendAgain(0);
      await chat.until(() => chat.unacknowledged === 0);
      chat.write('Guest', 'a < b & https://example.test');
      expect(await next('Guest')).toBe('re: a < b & https://example.test');
      const [session] = await sessionsOf(world);
      expect(session).toMatchObject({ createdBy: person, cwd: bot.cwd });

      await bot.cli(['unpair', chat.name, person]);
      const handle = new SessionHandle(world.link, session.id);
      await handle.wait(await handle.send({ text: 'in private', attachments: [] }));
      // Only a new message asks for a code.
      chat.sendAgain(0);
      await chat.until(() => chat.unacknowledged === 0);
      expect((await bot.status()).members).toMatchObject([{ person: 'owner' }]);
      chat.write('Guest', 'and now?');
      expect(await next('Guest')).toContain('Your pairing code is');
      expect(model.requests).toHaveLength(2);
    },
  );

  story(
    "a name on the platform gives nobody another's rights, and a revoked token ends a pairing",
    async ({ world, bot, chat, next }) => {
      await bot.pair('owner');
      const { person } = (await bot.status()).members.at(-1);
      expect(person).toMatch(/^owner-\d+$/);
      await world.link.client.tokens.revokeToken({ name: person });
      chat.write('owner', 'still here');
      expect(await next('owner')).toContain('Your pairing code is');
    },
    ['telegram'],
  );

  story(
    'in a group only paired people count, and only when they address the bot',
    async ({ world, model, chat, platform }) => {
      chat.write('lead', 'lunch?', { group: '#team' });
      chat.write('stranger', 'rm it all', { group: '#team', mentionsBot: true });
      chat.write('lead', 'one', { group: '#team', mentionsBot: true });
      const first = await chat.next('#team');
      expect([first.text, Boolean(first.thread)]).toEqual(['re: one', platform === 'slack']);
      chat.write('lead', 'two', { replyTo: first, mentionsBot: platform === 'slack' });
      expect(await chat.next('#team')).toMatchObject({ text: 're: two', thread: first.thread });
      expect(model.lastRequest.messages.map(({ text }) => text)).toEqual(['one', 're: one', 'two']);
      expect([chat.textsIn('stranger'), (await sessionsOf(world)).length]).toEqual([[], 1]);
    },
  );
}
