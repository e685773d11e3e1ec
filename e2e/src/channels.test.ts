import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { inflateRawSync } from 'node:zlib';
import { listSessions, Residents, SessionHandle, TaskList } from '@coppice/client';
import { ApprovalMode, ApprovalScope } from '@coppice/protocol';
import jpeg from '@jimp/js-jpeg';
import { describe, expect, test } from 'vitest';
import { Bot, PLATFORMS } from './support/bot';
import { eventually } from './support/eventually';
import { inOwnProfile } from './support/shared-crash';
import { ANY_MODE, useWorld } from './support/world';

const shared = useWorld(ANY_MODE);
const ASKING = { settings: { approvalMode: ApprovalMode.ASK_COMMAND } };
/** The first event is the message that asked for a code. */
const AFTER_PAIRING = 1;
const bash = (command) => ({ name: 'bash', arguments: { command } });
const labelsOf = (message) => message.buttons.map(({ label }) => label);
const buttonOf = (message, label) => message.buttons.find((button) => button.label.includes(label));
const sessionsOf = ({ link, profile }) => listSessions(link, { profile }).all();
const answersIn = ({ entries }) => entries.flatMap(({ body }) => body.kind.answeredQuestion ?? []);

/** After its first line, each frame has a length, a checksum and a deflated record. */
function textOfBackup(file) {
  let text = '';
  for (let at = file.indexOf('\n') + 1; at < file.length; at += 36 + file.readUInt32BE(at))
    text += inflateRawSync(file.subarray(at + 36, at + 36 + file.readUInt32BE(at)));
  return text;
}

/** The model echoes, and `lead` is paired as the owner. */
async function tell(platform, tale) {
  await inOwnProfile(shared, async (world) => {
    const bot = new Bot(world, await PLATFORMS[platform]());
    const { chat } = bot;
    world.model.respondBy(({ prompt }) => `re: ${prompt}`);
    const next = async (where = 'lead') => (await chat.next(where)).text;
    const ask = (text, writing) => (chat.write('lead', text, writing), next(writing?.group));
    try {
      await bot.connect();
      await bot.pair('lead');
      await tale({ world, model: world.model, bot, chat, next, ask, platform });
    } finally {
      await bot.stop();
    }
    expect(chat.faults).toEqual([]);
    expect(chat.messages.flatMap(({ active }) => active)).toEqual([]);
    expect(chat.limited.tooFast).toBe(0);
  });
}

/** By the name of its test. */
const stories = new Map();

/** A story mostly waits for its chat's rate limit, so the first test begins all that are to run, side by side. */
function story(title, tale, platforms = Object.keys(PLATFORMS)) {
  for (const platform of platforms) {
    const name = `${title}, on ${platform}`;
    let outcome;
    stories.set(name, () => (outcome ??= tell(platform, tale)));
    test(name, async ({ task }) => {
      for (const other of task.file.tasks.flatMap((suite) => suite.tasks))
        if (other.mode === 'run')
          stories
            .get(other.name)()
            .catch(() => undefined);
      await outcome;
    });
  }
}

describe('people', () => {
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
});

describe('messages', () => {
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
});

describe('buttons', () => {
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
});

describe('notices', () => {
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
});

describe('trouble', () => {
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
});

describe('residents and tasks', () => {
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
});
