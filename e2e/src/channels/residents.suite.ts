import { Residents, SessionHandle, TaskList } from '@coppice/client';
import { expect } from 'vitest';

export function testResidentsAndTasks(story) {
  story(
    "a resident's chat gets what it has to say, and nothing of a quiet waking",
    async ({ world, model, bot, next, ask }) => {
      const add = [
        'resident',
        'add',
        'watcher',
        'Watch',
        '--cwd',
        world.newDirectory(),
        '--channel',
        bot.chat.name,
      ];
      const { sessionId } = (await world.cluster.cli([...add, '--profile', world.profile, '--json'])).json;
      const wake = async (reply) => {
        model.replyWith(reply);
        await new SessionHandle(world.link, sessionId).wait(
          await new Residents(world.link, world.profile).wake('watcher'),
        );
      };
      await wake({ text: 'Let me look', toolCalls: [{ name: 'stay_quiet', arguments: {} }] });
      await wake('Main is red');
      expect([await next(), await ask('Why?')]).toEqual(['Main is red', 're: Why?']);
      expect(model.lastRequest.instructions).toContain('You are watcher');

      await ask('/new');
      await wake('Main is green');
      expect(await next()).toMatch(/^From watcher\. .*\s+Main is green$/);
    },
  );

  story(
    'a due task is told of once for each due time, and is finished from the chat',
    async ({ world, chat, next, ask }) => {
      const list = new TaskList(world.link, world.profile);
      await list.add('Later', new Date('2999-01-01'));
      const task = await list.add('Ring <!channel> @lead', new Date('2020-01-01'));
      expect(await next()).toMatch(/^A task is due: #2 Ring /);
      await list.update(task, { dueAt: new Date('2021-01-01T12:00Z') });
      expect(await next()).toMatch(/was due 2021/);
      expect(await ask('/tasks done 2')).toMatch(/\(done\)/);
      expect(chat.messages.filter(({ text }) => text.includes('A task is due'))).toHaveLength(2);
    },
  );
}
