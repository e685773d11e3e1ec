import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, symlinkSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { coppiceScript } from '@coppice/profile/gateway-record';
import { ApprovalScope } from '@coppice/protocol';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { Editor } from './support/editor';
import { EVERYTHING } from './support/mcp/servers';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
let editor;
beforeAll(async () => {
  editor = new Editor(world.cluster);
  await editor.agent.request('initialize', { protocolVersion: 1 });
});
afterAll(() => editor.hangUp());

const bash = (command) => ({ name: 'bash', arguments: { command }, id: 'same' });
const lastSent = () => world.model.requests.at(-1).messages.at(-1);
const stored = async (sessionId) => (await world.link.client.sessions.getSession({ sessionId })).session;

async function newSession(modeId?) {
  const cwd = world.newDirectory();
  const made = await editor.agent.request('session/new', { cwd, mcpServers: [] });
  if (modeId) await editor.agent.request('session/set_mode', { sessionId: made.sessionId, modeId });
  return { ...made, cwd };
}

test('acpx runs a turn with a permission request, and loads it again', async () => {
  world.configure({ approval: 'ask' });
  const cwd = world.newDirectory();
  const program = join(createRequire(import.meta.url).resolve('acpx/package.json'), '../dist/cli.js');
  const agent = `'${process.execPath}' '${coppiceScript()}' acp`;
  const flags = ['--agent', agent, '--approve-all', '--format', 'json', '--ttl', '0'];
  const acpx = async (...args) => {
    const run = promisify(execFile)(process.execPath, [program, ...flags, ...args], {
      cwd,
      env: world.cluster.env,
    });
    return (await run).stdout
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line));
  };
  world.model.callTools([bash('echo made > made.txt')]);
  world.model.replyWith('Made it');
  world.model.replyWith('It was made.txt');

  const [{ acpxSessionId: sessionId }] = await acpx('sessions', 'new');
  try {
    const first = await acpx('prompt', 'Make a file');
    expect(first.find(({ method }) => method === 'session/request_permission').params).toMatchObject({
      sessionId,
      toolCall: { title: 'echo made > made.txt', kind: 'execute' },
    });
    expect(first.at(-1).result).toEqual({ stopReason: 'end_turn' });
    expect(readFileSync(join(cwd, 'made.txt'), 'utf8')).toBe('made\n');

    const second = await acpx('prompt', 'Which file?');
    expect(second.filter(({ id, method }) => id !== undefined && method)).toMatchObject([
      { method: 'initialize' },
      { method: 'session/load', params: { sessionId } },
      { method: 'session/prompt', params: { sessionId } },
    ]);
    expect(JSON.stringify(second)).toContain('It was made.txt');
    expect(world.model.requests.at(-1).messages).toContainEqual({ role: 'assistant', text: 'Made it' });
  } finally {
    // It keeps a process of its own until then.
    await acpx('sessions', 'close');
  }
});

test('an edit is streamed with its diff, asks, and is replayed before a load answers', async () => {
  const { sessionId, cwd } = await newSession('ask');
  const path = join(cwd, 'a.txt');
  writeFileSync(path, 'one\r\ntwo');
  const edit = { name: 'edit', arguments: { path: 'a.txt', oldText: 'two', newText: '2' }, id: 'same' };
  world.model.callTools([edit], { reasoning: 'Hm', text: ['On ', 'it'] });
  world.model.callTools([bash('rm a.txt')]);
  world.model.replyWith('Done');

  const turn = editor.prompt(sessionId, 'Use digits');
  const diff = [{ type: 'diff', path, oldText: 'one\r\ntwo', newText: 'one\r\n2' }];
  const first = await editor.nextRequest();
  expect(first.toolCall).toMatchObject({ kind: 'edit', content: diff });
  first.choose('once');
  (await editor.nextRequest()).choose('deny');
  expect(await turn).toBe('end_turn');

  const shown = ['thought: Hm', 'agent: On it', 'completed: edit a.txt', 'failed: rm a.txt', 'agent: Done'];
  expect(editor.thread(sessionId)).toEqual(shown);
  expect(editor.updates(sessionId)).toContainEqual(
    expect.objectContaining({ status: 'completed', content: diff }),
  );
  expect(readFileSync(path, 'utf8')).toBe('one\r\n2');

  const link = join(world.newDirectory(), 'link');
  symlinkSync(cwd, link);
  await editor.agent.request('session/new', { cwd, mcpServers: [] });
  expect((await editor.agent.request('session/list', { cwd: link })).sessions).toEqual([
    { sessionId, cwd: link, title: 'Use digits', updatedAt: expect.any(String) },
  ]);
  await editor.agent.request('session/close', { sessionId });
  const loaded = await editor.agent.request('session/load', { sessionId, cwd: link, mcpServers: [] });
  expect(loaded.modes.currentModeId).toBe('ask');
  expect(editor.thread(sessionId)).toEqual([...shown, 'user: Use digits', ...shown]);

  // The thread that was opened later, and never used, isn't the one to go on with.
  world.model.replyWith('Went on');
  expect((await world.cluster.cli(['--continue', '--json', 'Go on'], { cwd })).json).toMatchObject({
    sessionId,
  });
});

test('cancel stops a reply or an open request, and the next prompt goes on', async () => {
  const { sessionId, cwd } = await newSession('ask');
  world.model.holdAfter('Let me');
  world.model.callTools([bash('touch no')]);
  world.model.replyWith('Again');

  const first = editor.prompt(sessionId, 'One');
  await editor.until(() => editor.thread(sessionId).includes('agent: Let me'));
  await editor.agent.notify('session/cancel', { sessionId });
  expect(await first).toBe('cancelled');

  const second = editor.prompt(sessionId, 'Two');
  const request = await editor.nextRequest();
  await editor.agent.notify('session/cancel', { sessionId });
  request.choose();
  expect(await second).toBe('cancelled');

  expect(await editor.prompt(sessionId, 'Three')).toBe('end_turn');
  expect(editor.thread(sessionId)).toEqual(['agent: Let me', 'failed: touch no', 'agent: Again']);
  expect(existsSync(join(cwd, 'no'))).toBe(false);
});

test("another client's turn shows in the editor, and its answer takes a request back", async () => {
  const { sessionId } = await newSession('ask');
  const { inputs, runs } = world.link.client;
  world.model.replyWith('Hello');
  await inputs.submitInput({ sessionId, message: { text: 'From a terminal' } });
  await editor.until(() => editor.thread(sessionId).includes('agent: Hello'));

  world.model.callTools([bash('touch yes')]);
  world.model.replyWith('Done');
  const turn = editor.prompt(sessionId, 'Go');
  const { withdrawn } = await editor.nextRequest();
  const takenBack = once(withdrawn, 'abort');
  const questionId = (await stored(sessionId)).activeRun.question.id;
  await runs.answerQuestion({
    sessionId,
    questionId,
    answer: { kind: { $case: 'approve', approve: ApprovalScope.ONCE } },
  });
  await takenBack;
  expect(await turn).toBe('end_turn');
  expect(editor.thread(sessionId)).toEqual([
    'user: From a terminal',
    'agent: Hello',
    'completed: touch yes',
    'agent: Done',
  ]);
});

test("a change of mode takes back an agent's request, and its call runs", async () => {
  const { sessionId, cwd } = await newSession('ask');
  world.model.callTools([{ name: 'task', arguments: { prompt: 'Touch it' } }]);
  world.model.callTools([bash('touch it')]);
  for (const text of ['Touched', 'Done']) world.model.replyWith(text);
  const turn = editor.prompt(sessionId, 'Delegate');
  const takenBack = once((await editor.nextRequest()).withdrawn, 'abort');
  await editor.agent.request('session/set_mode', { sessionId, modeId: 'auto' });
  await takenBack;
  expect(await turn).toBe('end_turn');
  expect(existsSync(join(cwd, 'it'))).toBe(true);
});

test("another client's unattended run says what it waits for, and what it didn't ask", async () => {
  const { sessionId } = await newSession('ask');
  const { inputs, runs } = world.link.client;
  const shows = (text) => editor.until(() => editor.thread(sessionId).join().includes(text));
  world.model.callTools([bash('touch no')]);
  world.model.failWith({ status: 429, retryAfterSeconds: 3600 });
  world.model.replyWith('Done');
  await inputs.submitInput({ sessionId, message: { text: 'Go' }, unattended: true });
  await shows('Waiting for the provider: next try at');
  await runs.continueSession({ sessionId });
  await shows('nobody was asked');
  expect(editor.thread(sessionId).at(-1)).toContain('> - Denied bash: touch no');
});

test("a spawned agent's approval gets a card of its own", async () => {
  const { sessionId } = await newSession('ask');
  world.model.callTools([{ name: 'task', arguments: { prompt: 'Touch it' }, id: 'same' }]);
  world.model.callTools([bash('touch it')]);
  world.model.replyWith('Touched');
  world.model.replyWith('Done');
  const turn = editor.prompt(sessionId, 'Delegate');
  (await editor.nextRequest()).choose('once');
  expect(await turn).toBe('end_turn');
  expect(editor.thread(sessionId)).toEqual([
    'completed: task Touch it',
    'completed: touch it',
    'agent: Done',
  ]);
});

test("the agent's question ends the turn, and the next prompt answers it", async () => {
  const { sessionId } = await newSession();
  world.model.callTools([{ name: 'ask_user', arguments: { question: 'Which one?' } }]);
  world.model.replyWith('Blue it is');
  expect(await editor.prompt(sessionId, 'Paint it')).toBe('end_turn');
  expect(editor.thread(sessionId).at(-1)).toBe('agent: Which one?');
  expect(await editor.prompt(sessionId, 'Blue')).toBe('end_turn');
  expect(lastSent()).toMatchObject({ role: 'tool', text: expect.stringContaining('Blue') });
});

test("a checklist is the editor's plan, an agent's card shows its step, and a choice is picked or written", async () => {
  const { sessionId } = await newSession();
  const ask = { name: 'ask_user', arguments: { question: 'Which?', choices: ['Red', 'Blue'] } };
  world.model.callTools([
    { name: 'todo', arguments: { items: [{ text: 'Paint', status: 'in_progress' }] } },
    { name: 'task', arguments: { prompt: 'Ask' } },
  ]);
  for (const calls of [[ask], [ask]]) world.model.callTools(calls);
  for (const text of ['Asked', 'Done']) world.model.replyWith(text);
  const turn = editor.prompt(sessionId, 'Paint it');
  const request = await editor.nextRequest();
  expect(request.options.map(({ name }) => name)).toEqual(['Red', 'Blue', 'Answer in my own words']);
  await editor.until(() => JSON.stringify(editor.updates(sessionId)).includes('1 step · ask_user Which?'));
  request.choose('2');
  (await editor.nextRequest()).choose('own-words');
  expect([await turn, lastSent().text]).toEqual(['end_turn', 'Blue']);
  await editor.prompt(sessionId, 'Green');
  expect(world.model.requests.at(-2).messages.at(-1).text).toBe('Green');
  expect(editor.updates(sessionId).filter(({ sessionUpdate }) => sessionUpdate === 'plan')).toEqual([
    { sessionUpdate: 'plan', entries: [{ content: 'Paint', priority: 'medium', status: 'in_progress' }] },
  ]);
});

test('an approved plan is carried out in the same turn, and leaves plan mode', async () => {
  const { sessionId } = await newSession('plan');
  const plan = '<proposed_plan>Do it</proposed_plan>';
  world.model.replyWith(plan);
  world.model.replyWith('Did it');
  const turn = editor.prompt(sessionId, 'Plan it');
  (await editor.nextRequest()).choose('approve');
  expect(await turn).toBe('end_turn');
  expect(editor.thread(sessionId)).toEqual([
    `agent: ${plan}`,
    'completed: Carry out this plan?',
    'agent: Did it',
  ]);
  expect(editor.updates(sessionId).flatMap(({ currentModeId }) => currentModeId ?? [])).toEqual([
    'plan',
    'auto',
  ]);
});

test('mentions reach the model as paths, with the text that the editor sent', async () => {
  const { sessionId, cwd } = await newSession();
  const uri = (name) => pathToFileURL(join(cwd, name)).href;
  world.model.respondBy(() => ({ text: 'Well', end: 'length' }));
  const stopReason = await editor.prompt(sessionId, [
    { type: 'text', text: 'Compare' },
    { type: 'resource_link', name: 'a b.ts', uri: uri('a b.ts') },
    { type: 'text', text: ' with ' },
    { type: 'resource', resource: { uri: `${uri('c.ts')}#L3:4`, text: 'unsaved text' } },
  ]);
  expect(stopReason).toBe('max_tokens');
  const { prompt } = world.model.requests[0];
  expect(prompt).toContain(`Compare ${cwd}/a b.ts with ${cwd}/c.ts#L3:4`);
  expect(prompt).toContain('unsaved text');
});

test("the editor's MCP servers give tools, and prompt files are its slash commands", async () => {
  const prompts = join(world.cluster.home, 'profiles/default/prompts');
  mkdirSync(prompts);
  writeFileSync(
    join(prompts, 'show.md'),
    '---\ndescription: Show it\nargument-hint: "[name]"\n---\nShow $ARGUMENTS.',
  );
  const server = {
    name: 'all',
    command: process.execPath,
    args: [EVERYTHING],
    env: [{ name: 'MARK', value: 'given' }],
  };
  const { sessionId } = await editor.agent.request('session/new', {
    cwd: world.newDirectory(),
    mcpServers: [server],
  });
  const { availableCommands } = await editor.until(() =>
    editor.updates(sessionId).find((sent) => sent.availableCommands),
  );
  expect(availableCommands.map(({ name }) => name)).toEqual([
    ...['help', 'continue', 'queue', 'plan', 'goal', 'tasks', 'jobs', 'compact', 'context'],
    ...['init', 'cost'],
    ...['diff', 'review', 'land', 'discard', 'attempts', 'session', 'reload', 'move'],
    ...['model', 'effort', 'tools', 'mcp', 'approval', 'show'],
  ]);
  expect(availableCommands.at(-1)).toEqual({
    name: 'show',
    description: 'Show it',
    input: { hint: '[name]' },
  });

  world.model.callTools([{ name: 'mcp__all__get-env', arguments: {} }]);
  world.model.replyWith('Shown');
  expect(await editor.prompt(sessionId, '/show MARK')).toBe('end_turn');
  expect(world.model.lastRequest.messages).toContainEqual({ role: 'user', text: 'Show MARK.' });
  expect(JSON.parse(lastSent().text)).toMatchObject({ MARK: 'given' });

  // The turn has started the editor's server, so its prompts are known.
  const isPrompt = ({ name }) => name === 'mcp__all__args-prompt';
  await editor.until(() => editor.updates(sessionId).find((sent) => sent.availableCommands?.some(isPrompt)));
  world.model.replyWith('Sunny');
  expect(await editor.prompt(sessionId, '/mcp__all__args-prompt Oslo')).toBe('end_turn');
  expect(world.model.lastRequest.prompt).toBe("What's weather in Oslo?");
});

test('built-in commands act on the session, and are no prompts', async () => {
  const { sessionId } = await newSession();
  for (const command of ['/compact', '/goal Ship it', '/tools read', '/reload'])
    expect(await editor.prompt(sessionId, command)).toBe('end_turn');
  expect(editor.thread(sessionId).join()).toMatch(
    /nothing to compact[^]*Active: Ship it[^]*tools: read[^]*afresh/,
  );
  expect(world.model.requests).toEqual([]);

  world.model.failWith({ status: 400, message: 'Too odd' });
  await expect(editor.prompt(sessionId, 'Begin')).rejects.toThrow('Too odd');
  world.model.replyWith('Begun');
  expect(await editor.prompt(sessionId, '/continue')).toBe('end_turn');
  expect(world.model.lastRequest.toolNames).toEqual(['read']);

  const held = world.model.holdAfter('The');
  const compacting = editor.prompt(sessionId, '/compact');
  await held.reached;
  await editor.agent.notify('session/cancel', { sessionId });
  expect(await compacting).toBe('cancelled');
  world.model.replyWith('The gist.');
  expect(await editor.prompt(sessionId, '/compact the cart')).toBe('end_turn');
  expect(lastSent().text).toContain('the cart');
  expect(editor.thread(sessionId).join()).toMatch(/Begun[^]*The context was compacted/);
  expect((await stored(sessionId)).counts).toMatchObject({ userMessages: 1, compactions: 1 });
});

test('a message that only begins with a slash reaches the model', async () => {
  const { sessionId } = await newSession();
  for (const text of ['/etc/hosts is wrong', '/usr is full', ' /tree is a command']) {
    world.model.replyWith('So it is');
    expect(await editor.prompt(sessionId, text)).toBe('end_turn');
    expect(world.model.lastRequest.prompt).toContain(text.trim());
  }
  expect(
    editor
      .thread(sessionId)
      .join()
      .match(/No command is named [^,]+/g),
  ).toEqual(['No command is named /usr']);
});

test('/model takes a name that only begins a listed one, and searches for one that has no provider', async () => {
  const { sessionId } = await newSession();
  await editor.prompt(sessionId, '/model fake/think');
  await editor.prompt(sessionId, '/model ake/think');
  expect(editor.thread(sessionId).join()).toContain('Name one of these with /model: fake/thinker');
  expect((await stored(sessionId)).selection.model).toBe('fake/think');
});

test('/reload says when it changes the approval mode', async () => {
  const { sessionId } = await newSession();
  await editor.prompt(sessionId, '/reload');
  expect(editor.thread(sessionId).join()).not.toContain('approval mode');
  await editor.prompt(sessionId, '/approval ask');
  await editor.prompt(sessionId, '/reload');
  expect(editor.thread(sessionId).join()).toContain("afresh. This session's approval mode is auto.");
});

test('commands mean what they do in the terminal, and a mistaken one is refused', async () => {
  const { sessionId } = await newSession();
  await expect(editor.prompt(sessionId, '/goal set')).rejects.toThrow('Usage: /goal TEXT');
  await expect(editor.prompt(sessionId, '/tree')).rejects.toThrow('/tree works in the terminal UI');
  const commands = [
    '/goal set up CI',
    '/goal pause',
    '/model fake',
    '/model fake/thinker',
    '/effort high',
    '/session rename Carts',
    '/help',
  ];
  for (const command of commands) expect(await editor.prompt(sessionId, command)).toBe('end_turn');
  expect(editor.thread(sessionId).join()).toMatch(
    /Name one of these with \/model: fake\/coder[^]*\/compact \[FOCUS]/,
  );
  expect(world.model.requests).toEqual([]);

  world.model.replyWith('Which cart?');
  expect(await editor.prompt(sessionId, '/plan the cart')).toBe('end_turn');
  expect(world.model.lastRequest.prompt).toContain('the cart');
  expect(await stored(sessionId)).toMatchObject({
    title: 'Carts',
    goal: { text: 'set up CI', paused: true },
    selection: { model: 'fake/thinker', effort: 'high', planning: true },
  });
});

test('a failure or a mistake is an error that names its cause', async () => {
  const { sessionId, cwd } = await newSession();
  const ask = (method, params) => editor.agent.request(method, params);
  world.model.failWith({ status: 401, message: 'Bad key' });
  await expect(editor.prompt(sessionId, 'Hi')).rejects.toMatchObject({ data: { code: 'model-auth' } });
  await expect(editor.prompt('other', 'Hi')).rejects.toThrow('Load it first');
  await expect(ask('session/set_mode', { sessionId, modeId: 'yolo' })).rejects.toThrow(
    'ask, ask-command, sandbox, auto, plan',
  );
  await expect(ask('session/new', { cwd: 'here', mcpServers: [] })).rejects.toThrow('absolute');
  await expect(ask('session/load', { sessionId, cwd: '/', mcpServers: [] })).rejects.toThrow(
    `works in ${cwd}`,
  );
  const { configOptions } = await ask('session/set_config_option', {
    sessionId,
    configId: 'model',
    value: 'demo',
  });
  expect(configOptions.map(({ currentValue }) => currentValue)).toEqual(['auto', 'demo']);
  expect(configOptions[1].options[0]).toEqual({
    value: 'fake/coder',
    name: 'fake/coder',
    description: '200k context · $1 in, $10 out · default',
  });
});
