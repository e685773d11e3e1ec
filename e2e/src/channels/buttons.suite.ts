import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, ApprovalScope } from '@coppice/protocol';
import { expect } from 'vitest';
import { eventually } from '../support/eventually';
import { sessionsOf } from './sessions-of';

const ASKING = { settings: { approvalMode: ApprovalMode.ASK_COMMAND } };
const bash = (command) => ({ name: 'bash', arguments: { command } });
const labelsOf = (message) => message.buttons.map(({ label }) => label);
const buttonOf = (message, label) => message.buttons.find((button) => button.label.includes(label));
const answersIn = ({ entries }) => entries.flatMap(({ body }) => body.kind.answeredQuestion ?? []);

export function testButtons(story) {
  story(
    'an approval from the terminal is answered in the chat, and an old button does nothing',
    async ({ world, model, bot, chat }) => {
      await bot.pair(`${chat.name}er`);
      const person = `${chat.name}er`;
      const session = await world.converse(ASKING);
      model.callTools([bash('touch one')]);
      model.callTools([bash('touch two')]);
      await session.turn('touch them');
      await bot.cli(['join', chat.name, session.id, '--person', person]);
      const first = await chat.next(person);
      expect([first.text, labelsOf(first).at(-1)]).toEqual([expect.stringContaining('touch one'), 'Deny']);
      const allow = buttonOf(first, 'Allow once');

      chat.press('stranger', first, allow);
      await chat.until(() => chat.toasts.includes("You aren't paired with this bot."));
      expect(existsSync(join(session.session.cwd, 'one'))).toBe(false);
      chat.press(person, first, allow);
      const second = await chat.next(person);
      expect(second.text).toContain('touch two');
      expect(first).toMatchObject({ text: `touch one\n\nApproved by ${person}.`, buttons: [] });

      chat.press(person, first, allow);
      await chat.until(() => chat.toasts.includes('That is no longer open.'));
      chat.write(person, '/deny not that one');
      await chat.next(person);
      expect(model.lastRequest.messages.at(-1).text).toContain('not that one');
      await session.caughtUp();
      expect(answersIn(session).map(({ answeredBy, answer }) => [answeredBy, answer.kind.$case])).toEqual([
        [person, 'approve'],
        [person, 'deny'],
      ]);
      expect(['one', 'two'].map((name) => existsSync(join(session.session.cwd, name)))).toEqual([
        true,
        false,
      ]);
    },
  );

  story(
    'an approval from the chat is answered in the terminal, and words answer none',
    async ({ world, model, bot, chat, ask, next }) => {
      world.configure({ approval: 'ask-command' });
      model.callTools([bash('touch made\u202e')]);
      model.replyWith('Made');
      chat.write('lead', 'make it');
      const asked = await chat.next('lead');
      expect(asked.text).toContain('touch made\\u{202e}');
      expect(await ask('yes', { replyTo: asked })).toContain('waits its turn');
      const [{ id }] = await sessionsOf(world);
      await world.cluster.cli(['session', 'approve', id, '--profile', world.profile]);
      expect([await next(), await next()]).toEqual(['Made', 're: yes']);
      expect(asked).toMatchObject({ text: expect.stringContaining('Approved by owner.'), buttons: [] });
      expect(existsSync(join(bot.cwd, 'made\u202e'))).toBe(true);
    },
  );

  story('a question has a button for each choice', async ({ model, chat, next }) => {
    const choices = ['Red', `Green, ${'very '.repeat(40)}green`];
    model.callTools([{ name: 'ask_user', arguments: { question: 'Which colour?', choices } }]);
    model.replyWith('Painted');
    chat.write('lead', 'paint');
    const asked = await chat.next('lead');
    expect(asked.text).toContain(choices[1]);
    chat.press('lead', asked, buttonOf(asked, 'Green'));
    expect(await next()).toBe('Painted');
    expect(model.lastRequest.messages.at(-1).text).toBe(choices[1]);
  });

  story(
    'a plan keeps its button through a discussion, and is approved once',
    async ({ world, model, chat, ask, next }) => {
      model.replyWith('<proposed_plan>\nMend the roof\n</proposed_plan>');
      expect((await ask('/plan the repairs')).trim()).toBe('Mend the roof');
      await chat.next('lead');
      const held = model.holdAfter();
      chat.write('lead', 'why?');
      await chat.until(() => chat.messages.every(({ buttons }) => buttons.length === 0));
      held.release('It leaks');
      expect(await next()).toBe('It leaks');
      const again = await chat.next('lead');
      const [approve] = again.buttons;
      model.replyWith('Mended');
      chat.press('lead', again, approve);
      expect([await next(), again.text]).toEqual(['Mended', 'A plan was proposed.\n\nApproved by owner.']);
      chat.press('lead', again, approve);
      await chat.until(() => chat.toasts.includes('That is no longer open.'));
      expect([(await sessionsOf(world))[0].selection.planning, model.requests.length]).toEqual([false, 3]);
    },
  );
}

export function testNotices(story) {
  story("tell of one's own sessions, and take answers", async ({ world, model, bot, chat, ask, next }) => {
    await bot.pair('other');
    chat.write('other', '/notices on');
    await next('other');
    const session = await world.converse(ASKING);
    await session.turn('Earlier work');
    expect(await ask('/notices on')).toContain('needs-you, failed, finished');

    model.callTools([bash('touch it')]);
    model.replyWith('Touched');
    await session.turn('go on');
    const needing = await chat.next('lead');
    expect(needing.text).toMatch(/^Earlier work \(\w{8}\) needs you\..*touch it/s);
    chat.press('lead', needing, buttonOf(needing, 'Allow once'));
    const finished = await chat.next('lead');
    expect([finished.text, needing.buttons]).toEqual([expect.stringMatching(/has finished.*Touched$/s), []]);
    await session.caughtUp();
    expect(answersIn(session)).toMatchObject([
      { answeredBy: 'owner', answer: { kind: { approve: ApprovalScope.ONCE } } },
    ]);

    model.failWith({ status: 400, message: 'Out of luck' });
    chat.write('lead', 'and again', { replyTo: finished });
    expect(await next()).toMatch(/has failed.*Out of luck/s);
    expect(await session.transcript()).toContain('user: and again');

    await ask('/notices needs-you');
    await session.turn('quietly');
    const asker = await world.converse();
    model.callTools([{ name: 'ask_user', arguments: { question: 'Which?' } }]);
    const sent = await asker.send('Another');
    const question = await chat.next('lead');
    expect(question.text).toContain('Which?');
    chat.write('lead', 'That one', { replyTo: question });
    await eventually(async () => (await sent.result()).outcome === 'completed');
    expect(model.lastRequest.messages.at(-1).text).toBe('That one');
    expect(chat.textsIn('other')).toHaveLength(2);
  });
}
