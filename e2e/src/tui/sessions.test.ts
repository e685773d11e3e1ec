import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { findHome } from '@coppice/profile/home';
import { PromptHistory } from '@coppice/profile/prompt-history';
import { ApprovalMode, PredictionMode, QueueMode } from '@coppice/protocol';
import { madeUpCodexToken, writeCodexAuth } from '@coppice/testing';
import { describe, expect, test } from 'vitest';
import { isSummaryRequest } from '../support/small-window';
import { KEY } from '../support/tui';
import { useTui } from '../support/use-tui';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);
const openTui = useTui(world);
const api = () => world.link.client;

/** A session in which the model has answered each prompt with `re PROMPT`. */
async function saved(prompts, wanted = {}) {
  world.model.respondBy((request) => (isSummaryRequest(request) ? 'The gist.' : `re ${request.prompt}`));
  const session = await world.converse(wanted);
  for (const prompt of prompts) await session.turn(prompt);
  await session.caughtUp();
  return session;
}

/** one, two, and then back to just before two for three. */
async function branched() {
  const session = await saved(['one', 'two']);
  const two = session.entries.find(({ body }) => body.kind.userMessage?.text === 'two');
  await api().tree.navigate({ sessionId: session.id, entryId: two.id });
  await session.turn('three');
  return session;
}

const titled = (title, session) => api().sessions.createSession({ session: { title, ...session } });
const previews = async (sessionId) =>
  (await api().tree.readTree({ sessionId })).nodes.map(({ preview }) => preview);
const newestIn = async (cwd) => (await api().sessions.listSessions({ cwd })).sessions[0];

/** The rows of the open list, without the selection's mark. */
const rowsOf = (tui) =>
  tui.composer
    .split('\n')
    .slice(1)
    .map((line) => line.slice(2));
const lists = (tui, rows) =>
  tui.until(() => rowsOf(tui).join('\n') === rows.join('\n'), `list ${rows.join(' | ')}`);
const selects = (tui, text) =>
  tui.until(() => tui.screen.match(/^❯ .*/gm)?.at(-1).includes(text), `select ${text}`);

async function run(tui, command, shown) {
  tui.submit(command);
  await tui.shows(shown);
}

describe('/tree', () => {
  test('shows every branch, filters by mode and by text, and keeps labels', async () => {
    const session = await branched();
    const tui = await openTui(`--resume ${session.id}`);
    tui.submit('/tree');
    await lists(tui, [
      '• Start of the conversation',
      '• you: one',
      '• model: re one',
      '├─ • you: three',
      '│  ▶ model: re three',
      '└─   you: two',
      '     model: re two',
    ]);
    await selects(tui, 're three');

    tui.type(KEY.down, KEY.enter);
    await tui.shows('Jump here');
    await run(tui, KEY.down, 'No text clears it');
    tui.submit('最初の案');
    await selects(tui, '[最初の案] you: two');
    tui.type(KEY.tab);
    await tui.shows('Tree · no-tools');
    tui.type(KEY.tab);
    await lists(tui, [
      '• Start of the conversation',
      '• you: one',
      '├─ • you: three',
      '└─   [最初の案] you: two',
    ]);
    tui.type('最初');
    await lists(tui, ['  [最初の案] you: two']);

    tui.type(KEY.enter);
    await tui.shows('Clear label');
    tui.type(KEY.down, KEY.down, KEY.enter);
    await tui.shows('No entry matches.');
    tui.type(KEY.escape);
    await tui.composerHolds('');
  });

  test('a jump to a prompt recalls it, and takes a summary along only if asked', async () => {
    const session = await branched();
    const tui = await openTui(`--resume ${session.id}`);
    await run(tui, '/tree', 'summary: off');
    await selects(tui, 're three');
    tui.type(KEY.down, KEY.enter);
    await tui.shows('edit this message');
    tui.type(KEY.enter);
    await tui.composerHolds('two');
    expect(world.model.requests.filter(isSummaryRequest)).toEqual([]);
    await run(tui, ' again', 're two again');
    expect(world.model.lastRequest.messages.map(({ text }) => text)).toEqual(['one', 're one', 'two again']);

    await run(tui, '/tree', 'summary: off');
    await run(tui, 'start', 'edit the first prompt');
    tui.type('s');
    await tui.shows('summary: on');
    tui.type(KEY.enter);
    await tui.composerHolds('one');
    await run(tui, ' more', /re \[Not from the user: a summary[^]*one more/);
    const sent = world.model.lastRequest.messages.map(({ text }) => text).join('\n');
    expect(sent).toContain('The gist.');
    expect(sent).not.toContain('re one');
  });

  test("a rewind is previewed, keeps others' changes unless told, and can be undone", async () => {
    const session = await world.converse();
    const at = (name) => join(session.session.cwd, name);
    const files = () => ['mine', 'shared'].map((name) => readFileSync(at(name), 'utf8'));
    for (const path of ['mine', 'shared']) {
      writeFileSync(at(path), 'old\n');
      world.model.callTools([{ name: 'edit', arguments: { path, oldText: 'old', newText: 'new' } }]);
    }
    world.model.replyWith('Done');
    await session.turn('edit both');
    writeFileSync(at('shared'), 'by hand\n');
    const tui = await openTui(`--resume ${session.id}`);
    await run(tui, '/tree', 'model: Done');
    await run(tui, 'both', 'Rewind here…');
    await run(tui, KEY.down.repeat(2), /put back 1 file, and leave 1 alone\.\n/);
    expect(tui.composer).toMatch(/leave +shared +Someone else[^]*-new\n +\+old/);
    tui.type('f');
    await tui.shows('This would put back 2 files.');
    expect(files()).toEqual(['new\n', 'by hand\n']);
    tui.type(KEY.enter);
    await tui.composerHolds('edit both');
    expect(files()).toEqual(['old\n', 'old\n']);

    const [undo] = /\/rewind \d+/.exec(tui.screen);
    await run(tui, KEY.ctrl('u') + undo, '+by hand');
    await run(tui, '', /^Done$/m);
    await tui.hides(undo);
    await tui.shows('Put back 2 files.');
    expect(files()).toEqual(['new\n', 'by hand\n']);

    world.model.replyWith('Both were edited.');
    await run(tui, '/rewind start', 's summary: off');
    tui.type('s', KEY.enter);
    await tui.composerHolds('edit both');
    expect(world.model.requests.filter(isSummaryRequest)).toHaveLength(1);
    expect(await previews(session.id)).toContain('Both were edited.');
    expect(files()[0]).toBe('old\n');
  });

  test('/fork takes the tree, /clone the thread, and /branch what precedes a prompt', async () => {
    const { id, session } = await branched();
    const tui = await openTui(`--resume ${id}`);
    const forked = async () => {
      const [, prefix] = [...tui.screen.matchAll(/This is (\w+), a fork/g)].at(-1);
      return (await api().sessions.findSession({ idPrefix: prefix })).session;
    };
    await run(tui, '/fork', `/resume ${id.slice(0, 8)}`);
    const fork = await forked();
    expect(await previews(fork.id)).toEqual(['one', 're one', 'two', 're two', 'three', 're three']);
    await run(tui, '/clone', `/resume ${fork.id.slice(0, 8)}`);
    const clone = await forked();
    expect(await previews(clone.id)).toEqual(['one', 're one', 'three', 're three']);
    tui.submit('/branch');
    await selects(tui, 'you: three');
    await run(tui, '', `/resume ${clone.id.slice(0, 8)}`);
    await tui.composerHolds('three');
    expect(await previews((await forked()).id)).toEqual(['one', 're one']);
    expect(await newestIn(session.cwd)).toMatchObject({ parentId: clone.id });
  });
});

describe('the session picker', () => {
  test('pages, searches history, follows other clients, and forks', async () => {
    const oldest = await saved(['Plant the hedge', 'with hawthorn']);
    const { cwd } = oldest.session;
    await Promise.all(Array.from({ length: 55 }, (_, index) => titled(`Chore ${index}`, { cwd })));
    await titled('Elsewhere', { cwd: world.newDirectory() });
    const tui = await openTui('--resume', { cwd });
    await tui.shows('1/50+');
    expect(tui.screen).not.toContain('Elsewhere');
    tui.type(KEY.down.repeat(25));
    await tui.shows('26/56');
    await titled('Made meanwhile', { cwd });
    await tui.shows('27/57');

    tui.type('elsew');
    await tui.shows('No session was found.');
    tui.type(KEY.tab);
    await selects(tui, 'Elsewhere');
    // The index trails the turn, and the picker asks again by itself.
    tui.type(KEY.ctrl('u'), 'hawthorn');
    await selects(tui, 'Plant the hedge');
    await tui.shows(/^(re )?with hawthorn$/m);
    tui.type(KEY.ctrl('f'));
    await tui.shows('a fork');
    await run(tui, 'and holly', 're and holly');
    expect(await newestIn(cwd)).toMatchObject({ parentId: oldest.id, counts: { userMessages: 3 } });
    expect(await previews(oldest.id)).toHaveLength(4);

    tui.submit('/resume');
    await tui.shows('1/50+');
    tui.type('meanwhile');
    await selects(tui, 'Made meanwhile');
    tui.type(KEY.ctrl('r'));
    await tui.shows('── Title');
    tui.submit(' too');
    await selects(tui, 'Made meanwhile too');
    tui.type(KEY.ctrl('d').repeat(3));
    await selects(tui, 'No');
    tui.type(KEY.down, KEY.enter);
    await tui.shows('No session was found.');
  });

  test("what happened before the screen was up is told below the thread: a launch's notes, and a failed turn", async () => {
    const session = await saved(['one']);
    world.model.failWith({ status: 400, message: 'No such luck' });
    await session.turn('two');
    const tui = await openTui(`--fork ${session.id}`);
    await tui.shows(/› two\n\nForked \w+ as /);
    await run(tui, `/resume ${session.id}`, /› two\n\n.*No such luck[^]*\/continue tries again/);
    await run(tui, '/continue', 're two');
  });

  test('is offered at launch, and loses no key of a user who just types', async () => {
    const { cwd } = (await saved(['Old \x1b]0;owned\x07work'])).session;
    const tui = await openTui('', { cwd });
    await tui.shows(/Saved work in this directory[^]*Old .*work/);
    expect(tui.output).not.toContain('\x1b]0;owned');
    await run(tui, 'fresh work', 're fresh work');
    expect(world.model.lastRequest.messages).toHaveLength(1);

    await run(tui, '/sessions', /fresh work +open now/);
    tui.type(KEY.down, KEY.enter);
    await tui.shows('re Old');
  });

  test('/resume moves to the owning profile, and offers to move a session whose directory is gone', async () => {
    await api().profiles.createProfile({ name: 'work' });
    world.cluster.writeConfig(world.config(), 'work');
    const { id, session } = await saved(['at work'], { profile: 'work' });
    rmSync(session.cwd, { recursive: true });
    const cwd = world.newDirectory();
    const tui = await openTui('', { cwd });
    await run(tui, `/resume ${id.slice(0, 8)}`, 'Move the session here?');
    await run(tui, KEY.down, 'Now in the profile work');
    await run(tui, '/session rename Renamed', 'Its title is "Renamed".');
    expect((await api().sessions.getSession({ sessionId: id })).session).toMatchObject({
      cwd,
      title: 'Renamed',
    });

    writeFileSync(join(cwd, 'kept.jsonl'), 'mine');
    await run(tui, '/export kept.jsonl', 'Replace the file?');
    expect(readFileSync(join(cwd, 'kept.jsonl'), 'utf8')).toBe('mine');
    await run(tui, KEY.down, 'Exported to');
    expect(readFileSync(join(cwd, 'kept.jsonl'), 'utf8')).toContain('re at work');

    await run(tui, '/new scribe', 'has the role scribe');
    await run(tui, 'draft it', 're draft it');
    const { sessions } = await api().sessions.listSessions({ profile: 'work' });
    expect(sessions).toMatchObject([{ role: 'scribe', cwd }, { id }]);
  });
});

describe('models and settings', () => {
  test('a user with no provider connects one, and its key is never on the screen', async () => {
    world.cluster.writeConfig({});
    const key = `sk-${randomUUID()}`;
    const tui = await openTui();
    await tui.shows('/provider connects one.');
    await run(tui, '/provider', 'Add a local server');
    await run(tui, 'local', "The server's address");
    await run(tui, `${KEY.ctrl('u')}nonsense`, 'Write an http or https URL');
    await run(tui, KEY.ctrl('u') + world.model.baseUrl, "The server's API key");
    await run(tui, KEY.paste(key), "The server didn't list any models");
    await run(tui, 'thinker', 'Its context window');
    await run(tui, '', 'This session uses local/thinker.');
    await run(tui, '/effort high', 'The effort is high.');
    world.model.replyWith('Connected.');
    await run(tui, 'hello', 'Connected.');
    expect(world.model.lastRequest).toMatchObject({
      headers: { authorization: `Bearer ${key}` },
      body: { model: 'thinker', reasoning_effort: 'high' },
    });
    expect(tui.output).not.toContain(key.slice(0, 12));
  });

  test("a server is asked for its models, and a provider's are searched with window and price", async () => {
    const server = createServer(({ url, headers }, response) => {
      const data = [{ id: 'big', max_model_len: 65_536 }, { id: 'silent' }];
      if (url !== '/v1/models' || headers.authorization !== 'Bearer secret') response.writeHead(401).end();
      else response.end(JSON.stringify({ data }));
    }).unref();
    await once(server.listen(0, '127.0.0.1'), 'listening');
    const baseUrl = `http://127.0.0.1:${server.address().port}/v1`;
    // At another address, a built-in provider is ready without a key.
    world.configure({ providers: { ...world.model.config.providers, openai: { baseUrl } } });
    const config = () => readFileSync(join(world.cluster.home, 'profiles/default/config.yml'), 'utf8');
    const before = config();
    const tui = await openTui();
    const askServer = async () => {
      await run(tui, '/provider', /fake +set up\n +Add a local server…\n +anthropic +not connected/);
      await run(tui, 'local', "The server's address");
      await run(tui, KEY.ctrl('u') + baseUrl, "The server's API key");
      await run(tui, 'secret', /local\/big +65k context\n +local\/silent$/m);
    };
    await askServer();
    await run(tui, 'silent', 'Its context window');
    tui.type(KEY.escape);
    await tui.hides('Its context window');
    expect(config()).toBe(before);
    await askServer();
    await run(tui, '', 'This session uses local/big.');
    expect(config()).not.toContain('65536');
    server.close();

    await run(tui, '/provider openai', /❯ +openai\/gpt-6.1-sol +272k context · \$2 in, \$10 out/);
    await run(tui, 'gpt 6 luna', /This session uses openai\/gpt-[\d.]+-luna\./);
    await run(tui, '/model sonnet 5.5', /❯ +anthropic\/claude-sonnet-5-5 .* not ready/);
    await tui.shows('There is no API key for anthropic.');
    await run(tui, `${KEY.ctrl('u')}fake think`, 'This session uses fake/thinker.');
  });

  // No turn ends here, so nothing is predicted: the built product has only the real address for chatgpt-pro.
  test("/tools, /approval and /delivery change this session's own settings", async () => {
    const session = await saved(['one']);
    const tui = await openTui(`--resume ${session.id}`);
    await run(tui, '/tools', '[x] read');
    tui.type(KEY.tab, ' ', 'g', 'r', 'e', 'p', ' ');
    await tui.shows('Tools · 2 of');
    await run(tui, '', "This session's tools: read, grep.");
    await run(tui, 'two', 're two');
    expect(world.model.lastRequest.toolNames).toEqual(['read', 'grep']);
    await run(tui, '/tools saw', 'There is no tool "saw"');
    await run(tui, KEY.ctrl('u') + '/approval ask', 'Edits and commands ask.');
    await run(tui, '/delivery', '✓ Steering: one-at-a-time');
    await run(tui, KEY.down, /^Steering: all\.$/m);
    expect((await api().sessions.getSession({ sessionId: session.id })).session).toMatchObject({
      approvalMode: ApprovalMode.ASK,
      queueModes: { steering: QueueMode.ALL, followUp: QueueMode.ONE_AT_A_TIME },
    });

    await run(tui, '/new', /^(?![^]*re two)/);
    await run(tui, '/approval auto', 'no approvals');
    tui.submit('/new');
    await tui.hides('no approvals');
  });

  test('settings store no session before the first prompt, which then has them', async () => {
    const cwd = world.newDirectory();
    const tui = await openTui('', { cwd });
    const refused = async (command, problem) => {
      await run(tui, command, problem);
      await tui.composerHolds(command);
      tui.type(KEY.ctrl('u'));
    };
    await refused('/approval bogus', 'The approval mode is one of');
    await refused('/tools saw', 'There is no tool "saw"');
    await refused('/model nowhere/none', 'Unknown model "nowhere/none"');
    await run(tui, '/continue', 'This session has no history yet.');
    await run(tui, '/approval', '✓ auto');
    tui.type(KEY.escape);
    await tui.hides('✓ auto');
    await run(tui, '/approval ask', 'Edits and commands ask.');
    await run(tui, '/tools read,grep', "This session's tools: read, grep.");
    await run(tui, '/tools', 'Tools · 2 of');
    tui.type(KEY.escape);
    await tui.hides('Tools · 2 of');
    await run(tui, '/delivery', '✓ Steering: one-at-a-time');
    await run(tui, KEY.down, /^Steering: all\.$/m);
    expect(await newestIn(cwd)).toBeUndefined();

    world.model.replyWith('Ready.');
    await run(tui, 'hello', 'Ready.');
    expect(world.model.lastRequest.toolNames).toEqual(['read', 'grep']);
    expect(await newestIn(cwd)).toMatchObject({
      approvalMode: ApprovalMode.ASK,
      queueModes: { steering: QueueMode.ALL, followUp: QueueMode.ONE_AT_A_TIME },
    });
  });

  test("the launch's model and limits hold after /new, and a command's don't", async () => {
    const tui = await openTui('--model fake/thinker --effort high --tools read');
    await run(tui, '/model fake/coder', 'This session uses fake/coder.');
    await run(tui, '/tools all', "This session's tools: all");
    await run(tui, '/new scribe', 'has the role scribe');
    world.model.replyWith('Ready.');
    await run(tui, 'hello', 'Ready.');
    expect(world.model.lastRequest).toMatchObject({
      toolNames: ['read'],
      body: { model: 'thinker', reasoning_effort: 'high' },
    });
  });

  test('ChatGPT Pro predictions read as off, and cannot be chosen, until there is an account', async () => {
    const mode = async () => (await api().predictions.getPredictionSettings({})).mode;
    world.configure({ composer: { predictions: { mode: 'chatgpt-pro' } } });
    const tui = await openTui();
    await run(tui, '/settings', /Composer predictions +Off \(no ChatGPT Pro account\)/);
    await run(tui, 'composer mode', 'coppice login codex');
    tui.type(KEY.enter, KEY.up, KEY.enter);
    await tui.shows(/Composer predictions +Off$/m);
    expect(await mode()).toBe(PredictionMode.OFF);

    const token = madeUpCodexToken('work');
    // The stack takes nothing from a client's environment.
    if (ANY_MODE === 'stack') await world.cluster.cli(['login', 'codex', '--from', writeCodexAuth(token)]);
    const pro = await openTui('', { env: { OPENAI_CODEX_OAUTH_TOKEN: token } });
    await run(pro, '/settings', 'Composer predictions');
    await run(pro, 'composer mode', 'Custom');
    await run(pro, KEY.down, /Composer predictions +ChatGPT Pro$/m);
    expect(await mode()).toBe(PredictionMode.CHATGPT_PRO);
  });
});

test('what was typed into a session leaves the history when any client deletes it', async () => {
  const cwd = world.newDirectory();
  const history = new PromptHistory(findHome(world.cluster.env));
  const place = { profile: 'default', cwd };
  history.add(place, randomUUID(), 'of another session');
  world.model.replyWith('Noted');
  const tui = await openTui('', { cwd });
  await run(tui, 'my secret', 'Noted');
  expect(history.load(place)).toEqual(['of another session', 'my secret']);

  const sessionId = (await newestIn(cwd)).id;
  await world.cluster.cli(['session', 'watch', sessionId, '--until-idle']);
  await api().sessions.deleteSession({ sessionId });
  expect(history.load(place)).toEqual(['of another session']);
});
