import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateRawSync } from 'node:zlib';
import { SessionHandle } from '@coppice/client';
import { expect } from 'vitest';
import { eventually } from '../support/eventually';
import { sessionsOf } from './sessions-of';

/** After its first line, each frame has a length, a checksum and a deflated record. */
function textOfBackup(file) {
  let text = '';
  for (let at = file.indexOf('\n') + 1; at < file.length; at += 36 + file.readUInt32BE(at))
    text += inflateRawSync(file.subarray(at + 36, at + 36 + file.readUInt32BE(at)));
  return text;
}

export function testTrouble(story) {
  story(
    'a wrong or revoked token is named, stops nothing else, and shows nowhere',
    async ({ world, bot, chat, ask, next }) => {
      const old = chat.tokens;
      const wrong = await bot.add({ ...old, bot: `${old.bot}x` });
      expect([wrong.exitCode, wrong.stderr]).toEqual([
        1,
        expect.stringMatching(/refuses the bot's token.*Nothing was saved/),
      ]);
      expect(await ask('one')).toBe('re: one');

      chat.revoke();
      await eventually(async () => (await bot.status()).problem);
      const listed = await bot.cli(['list']);
      expect(listed.stdout).toMatch(/offline.*refuses the bot's token.*coppice channel add/s);
      const handle = new SessionHandle(world.link, (await sessionsOf(world))[0].id);
      expect((await handle.wait(await handle.send({ text: 'two', attachments: [] }))).answer).toBe('re: two');

      const added = await bot.add();
      expect([await next(), await next()]).toEqual(['owner wrote elsewhere: two', 're: two']);
      const path = join(bot.cwd, 'backup');
      await world.cluster.cli(['profile', 'backup', path, '--profile', world.profile]);
      const backup = textOfBackup(readFileSync(path));
      expect(backup).toContain('re: two');
      const shown = JSON.stringify([wrong, listed, added, await bot.status(), backup, world.cluster.logs()]);
      for (const token of [old, chat.tokens].flatMap(Object.values).filter(Boolean))
        expect(shown).not.toContain(token);
    },
  );

  story(
    'a webhook is named, and a chat that has blocked the bot gets its replies later',
    async ({ world, bot, chat, ask, next }) => {
      await ask('one');
      chat.blockers.add('lead');
      chat.hasWebhook = true;
      chat.write('lead', 'two');
      await eventually(async () => (await bot.status()).problem.includes('it has a webhook'));
      chat.hasWebhook = false;
      await eventually(async () => (await bot.status()).problem.includes('blocked by the user'));
      chat.blockers.clear();
      expect([await ask('three'), await next()]).toEqual(['re: two', 're: three']);
      expect(await sessionsOf(world)).toHaveLength(1);
    },
    ['telegram'],
  );

  story(
    'a message that comes while the connection is renewed is answered',
    async ({ chat, ask }) => {
      chat.refreshConnections();
      expect(await ask('one')).toBe('re: one');
      expect(chat.mostListeners).toBe(1);
    },
    ['slack'],
  );
}
