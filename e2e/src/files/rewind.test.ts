import {
  chmodSync,
  cpSync,
  existsSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  renameSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { SessionHandle } from '@coppice/client';
import { ProblemCode } from '@coppice/protocol';
import { REWIND_FOCUS } from '@coppice/thread';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from '../support/world';

const world = useWorld(ANY_MODE);

const write = (path, content) => ({ name: 'write', arguments: { path, content } });
const edit = (path, oldText, newText) => ({ name: 'edit', arguments: { path, oldText, newText } });

/** One turn of these calls. Gives the ids of its prompt and its answer. */
async function work(session, ...calls) {
  for (const call of calls) world.model.callTools([call]);
  world.model.replyWith('Done');
  await session.turn('go on');
  await session.caughtUp();
  const prompt = session.entries.findLast(({ body }) => body.kind.$case === 'userMessage');
  return { prompt: prompt.id, answer: session.session.leafId };
}

const rewind = (session, entryId, flags = { apply: true }) =>
  session.call(({ rewinds }) => rewinds.rewind({ sessionId: session.id, entryId, ...flags }));

const filesIn = (cwd) =>
  Object.fromEntries(
    readdirSync(cwd, { recursive: true })
      .filter((path) => statSync(join(cwd, path)).isFile())
      .map((path) => [path, readFileSync(join(cwd, path), 'utf8')]),
  );

test('of two sessions and a person in one directory, a rewind takes back only its own changes', async () => {
  const cwd = world.newDirectory();
  const at = (path) => join(cwd, path);
  for (const name of ['own', 'shared', 'personal', 'removed', 'theirs']) writeFileSync(at(name), 'old\r\n');
  writeFileSync(at('run.sh'), 'echo old\n', { mode: 0o755 });
  const original = filesIn(cwd);
  const [mine, other] = [await world.converse({ cwd }), await world.converse({ cwd })];
  const { prompt } = await work(
    mine,
    ...['own', 'shared', 'personal', 'removed', 'run.sh'].map((name) => edit(name, 'old', 'mine')),
    write('new/deep/file', 'made'),
  );
  await work(other, edit('shared', 'mine', 'other'), edit('theirs', 'old', 'other'));
  writeFileSync(at('personal'), 'by hand');
  rmSync(at('removed'));
  const worked = filesIn(cwd);
  await other.end();
  await world.link.call(({ admin }) => admin.runGc({ apply: true }));

  const cli = (...args) => world.cluster.cli(['session', 'rewind', mine.id, ...args]);
  const preview = await cli(String(prompt));
  expect(preview.stdout).toMatch(/^restore own\n.*\n {2}-mine\n {2}\+old/m);
  expect(preview.stderr).toMatch(/put back 3 files, and leave 3 alone\.\nNothing has changed yet/);
  expect(filesIn(cwd)).toEqual(worked);

  const { json } = await cli(String(prompt), '--apply', '--json');
  expect(json).toMatchObject({ leafId: null, text: 'go on' });
  expect(json.files.map(({ path, action, leftAlone }) => [path, action, leftAlone])).toEqual([
    ['new/deep/file', 'delete', null],
    ['own', 'restore', null],
    ['personal', 'restore', 'Someone else has changed it since.'],
    ['removed', 'create', 'Someone else has deleted it since.'],
    ['run.sh', 'restore', null],
    ['shared', 'restore', 'Someone else has changed it since.'],
  ]);
  const leftAlone = { shared: 'other\r\n', theirs: 'other\r\n', personal: 'by hand' };
  expect(filesIn(cwd)).toEqual({ own: 'old\r\n', 'run.sh': 'echo old\n', ...leftAlone });
  expect([existsSync(at('new')), statSync(at('run.sh')).mode & 0o777]).toEqual([false, 0o755]);

  const forced = await rewind(mine, prompt, { apply: true, force: true });
  expect(filesIn(cwd)).toEqual({ ...original, theirs: 'other\r\n' });
  await world.link.call(({ admin }) => admin.runGc({ apply: true }));
  await rewind(mine, forced.undoEntryId);
  expect(filesIn(cwd)).toEqual({ own: 'old\r\n', 'run.sh': 'echo old\n', ...leftAlone });
  await rewind(mine, Number(json.undoEntryId));
  expect(filesIn(cwd)).toEqual(worked);
});

test('goes back, forward and across branches, and makes an executable again', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  const first = await work(session, write('a', 'one'));
  const second = await work(session, edit('a', 'one', 'two'), write('run.sh', 'echo'));
  chmodSync(join(cwd, 'run.sh'), 0o750);
  await rewind(session, second.prompt);
  expect(filesIn(cwd)).toEqual({ a: 'one' });
  const aside = await work(session, edit('a', 'one', 'three'), write('b', ''));

  const visits = [
    [second.answer, { a: 'two', 'run.sh': 'echo' }],
    [aside.answer, { a: 'three', b: '' }],
    [0, {}],
    [first.answer, { a: 'one' }],
    [second.answer, { a: 'two', 'run.sh': 'echo' }],
  ];
  for (const [entryId, files] of visits) {
    const response = await rewind(session, entryId);
    expect([response.session.leafId, filesIn(cwd)]).toEqual([entryId, files]);
  }
  expect(statSync(join(cwd, 'run.sh')).mode & 0o777).toBe(0o750);
});

test('a summary goes along, a failed one changes nothing, and an undo returns to the old branch', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  await work(session, write('a', 'one'));
  const second = await work(session, write('a', 'two'));
  const command = ['session', 'rewind', session.id, `${second.prompt}`, '--apply', '--summarize', '--json'];
  world.model.failWith({ status: 400, message: 'Too odd' });
  expect((await world.cluster.cli(command)).exitCode).toBe(1);
  expect(filesIn(cwd)).toEqual({ a: 'two' });

  world.model.replyWith('Two was too many.');
  const { text, undoEntryId } = JSON.parse((await world.cluster.cli(command)).stdout);
  expect(JSON.stringify(world.model.lastRequest.messages)).toContain(REWIND_FOCUS);
  expect([text, filesIn(cwd)]).toEqual(['go on', { a: 'one' }]);
  await work(session);
  expect(JSON.stringify(world.model.lastRequest.messages)).toContain('Two was too many.');

  expect((await rewind(session, Number(undoEntryId))).session.leafId).toBe(second.answer);
  expect(filesIn(cwd)).toEqual({ a: 'two' });
});

const summarized = (session, entryId) =>
  world.cluster.cli(['session', 'rewind', session.id, `${entryId}`, '--apply', '--summarize']);

test('a prompt that is sent during a rewind waits until the files are back', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  await work(session, write('a', 'one'));
  const { prompt } = await work(session, write('a', 'two'));
  const [summary, reply] = [world.model.holdAfter('Two was'), world.model.holdAfter('Looking')];
  const rewinding = summarized(session, prompt);
  expect(JSON.stringify((await summary.reached).messages)).toContain(
    "Don't say that those changes are undone",
  );
  const sent = await session.send('meanwhile');
  summary.release(' too many.');
  expect(JSON.stringify((await reply.reached).messages)).toContain('Two was too many.');
  expect(filesIn(cwd)).toEqual({ a: 'one' });
  expect((await rewinding).exitCode).toBe(0);
  reply.release();
  await sent.result();
  // Nor is a prompt that has already been answered dropped without a word.
  await expect(rewind(session, prompt, { apply: true, keepSummary: true })).rejects.toMatchObject({
    code: ProblemCode.CONFLICT,
  });
});

test('Ctrl+C during its summary calls a rewind off, and says so', async () => {
  const session = await world.converse();
  await work(session, write('a', 'one'));
  const summary = world.model.holdAfter('It wrote');
  const rewinding = world.cluster.spawnCli([
    'session',
    'rewind',
    session.id,
    'start',
    '--apply',
    '--summarize',
  ]);
  await summary.reached;
  rewinding.process.kill('SIGINT');

  expect((await rewinding.result).stderr).toContain('The session is as it was.');
  expect(filesIn(session.session.cwd)).toEqual({ a: 'one' });
});

test('a summary and the files can also be asked for in two calls', async () => {
  const session = await world.converse();
  await work(session, write('a', 'one'));
  const second = await work(session, write('a', 'two'));
  world.model.replyWith('Two was too many.');
  const request = { sessionId: session.id, entryId: second.prompt, summarize: true, forRewind: true };
  const { tree: history } = new SessionHandle(world.link, session.id);
  const moved = await history.waitForNavigation(await session.call(({ tree }) => tree.navigate(request)));
  const done = await rewind(session, second.prompt, { apply: true, keepSummary: true });
  expect([done.session.leafId, filesIn(done.session.cwd)]).toEqual([moved.session.leafId, { a: 'one' }]);
  expect((await rewind(session, done.undoEntryId)).session.leafId).toBe(second.answer);
});

test('after a move, a rewind changes the directory that the session changed, or else where that went', async () => {
  const session = await world.converse();
  const [{ cwd: first }, copy] = [session.session, world.newDirectory()];
  const moveTo = (cwd) =>
    session.call(({ sessions }) => sessions.moveSession({ sessionId: session.id, cwd }));
  await work(session, write('a', 'one'));
  cpSync(first, copy, { recursive: true });
  await moveTo(copy);
  await work(session, write('b', 'two'));

  const own = world.newDirectory();
  cpSync(copy, own, { recursive: true });
  const fork = await session.call(({ tree }) => tree.forkSession({ sessionId: session.id, cwd: own }));
  await session.call(({ rewinds }) =>
    rewinds.rewind({ sessionId: fork.session.id, entryId: 0, apply: true }),
  );
  expect([filesIn(first), filesIn(own)]).toEqual([{ a: 'one' }, {}]);

  const preview = await world.cluster.cli(['session', 'rewind', session.id, 'start']);
  expect(preview.stderr).toContain(`In ${copy} and ${first}:`);
  const { files, undoEntryId } = await rewind(session, 0);
  expect(files.map(({ path }) => path)).toEqual([join(first, 'a'), 'b']);
  expect([filesIn(first), filesIn(copy)]).toEqual([{}, { a: 'one' }]);
  await rewind(session, undoEntryId);
  expect([filesIn(first), filesIn(copy)]).toEqual([{ a: 'one' }, { a: 'one', b: 'two' }]);

  const renamed = `${copy}-renamed`;
  renameSync(copy, renamed);
  await moveTo(renamed);
  await rewind(session, 0);
  expect([filesIn(first), filesIn(renamed), existsSync(copy)]).toEqual([{}, { a: 'one' }, false]);
});

test('an undo takes its summary to the branch that it returns to', async () => {
  const session = await world.converse();
  await work(session, write('a', 'one'));
  const second = await work(session, write('a', 'two'));
  const { undoEntryId } = await rewind(session, second.prompt);
  await work(session, write('a', 'three'));
  world.model.replyWith('Three was too many.');
  expect((await summarized(session, undoEntryId)).exitCode).toBe(0);
  await session.caughtUp();
  expect(session.entries.find(({ id }) => id === session.session.leafId)).toMatchObject({
    parentId: second.answer,
    body: { kind: { branchSummary: { summary: 'Three was too many.' } } },
  });
  expect(filesIn(session.session.cwd)).toEqual({ a: 'two' });
});

test('a plain rewind leaves a summary behind, and a repeat records nothing', async () => {
  const session = await world.converse();
  const first = await work(session, write('a', 'one'));
  const second = await work(session, write('a', 'two'));
  world.model.replyWith('Two was too many.');
  await summarized(session, first.answer);
  expect((await rewind(session, first.answer, { apply: true, keepSummary: true })).undoEntryId).toBe(0);
  expect((await rewind(session, first.answer)).session.leafId).toBe(first.answer);
  expect((await rewind(session, first.answer)).undoEntryId).toBe(0);

  // Going forward leaves nothing to summarize, and its undo must still lead back.
  const [, undo] = /(\d+) --apply/.exec((await summarized(session, second.answer)).stderr);
  expect((await rewind(session, Number(undo))).session.leafId).toBe(first.answer);
});

test('a preview masks a secret, and the rewind puts its bytes back', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  const content = 'DB_PASSWORD=k3pt-exactly\n';
  writeFileSync(join(cwd, 'a'), content);
  const { prompt } = await work(session, edit('a', 'k3pt-exactly', 'none'));

  expect((await rewind(session, prompt, {})).files[0].diff).toMatch(
    /\+DB_PASSWORD=\[masked:DB_PASSWORD-\w+\]/,
  );
  await rewind(session, prompt);
  expect(filesIn(cwd)).toEqual({ a: content });
});

test('a rewind removes the folders that the session made, and no other', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  mkdirSync(join(cwd, 'was/there'), { recursive: true });
  const paths = ['was/there/a', 'was/there/new/deep/b', 'was/there/new/deep/c', 'made/d'];
  const { prompt } = await work(session, ...paths.map((path) => write(path, 'text')));
  const tree = () => readdirSync(cwd, { recursive: true }).sort();

  const { undoEntryId } = await rewind(session, prompt);
  expect(tree()).toEqual(['was', 'was/there']);
  const undone = await rewind(session, undoEntryId);
  expect(Object.keys(filesIn(cwd)).sort()).toEqual(paths.toSorted());
  await rewind(session, undone.undoEntryId);
  expect(tree()).toEqual(['was', 'was/there']);
});

test("a file with a secret is rewound from a backup, and left alone after an export, which doesn't hold it", async () => {
  const cli = async (...args) => (await world.cluster.cli([...args, '--json'])).json;
  await world.link.call(({ profiles }) => profiles.createProfile({ name: 'secrets' }));
  world.cluster.writeConfig(world.config(), 'secrets');
  const session = await world.converse({ profile: 'secrets' });
  const { cwd } = session.session;
  const original = {
    '.env': 'SIGNING_KEY=opensesame\n',
    'sign.js': 'sign("opensesame") // old',
    plain: 'old',
  };
  for (const [path, content] of Object.entries(original)) writeFileSync(join(cwd, path), content);
  await work(session, edit('sign.js', 'old', 'new'), edit('plain', 'old', 'new'));
  const [exported, backup] = ['a.jsonl', 'a.backup'].map((name) => join(world.newDirectory(), name));
  await cli('session', 'export', session.id, '--out', exported, '--profile', 'secrets');
  await cli('profile', 'backup', backup, '--profile', 'secrets');
  const blobs = [...readFileSync(exported, 'utf8').matchAll(/"blob":"(.*?)"/g)].map(([, base64]) =>
    atob(base64),
  );
  expect(blobs).toEqual(['old', 'new']);

  const [imported] = (await cli('session', 'import', exported)).sessions;
  await cli('session', 'rewind', imported.sessionId, 'start', '--apply', '--force');
  expect(filesIn(cwd)).toEqual({ ...original, 'sign.js': 'sign("opensesame") // new' });

  await cli('profile', 'restore', backup, '--profile', 'restored');
  const [restored] = (await cli('session', 'list', '--profile', 'restored')).sessions;
  await cli('session', 'rewind', restored.sessionId, 'start', '--apply', '--profile', 'restored');
  expect(filesIn(cwd)).toEqual(original);
});

test("a person's change between two of the session's is a conflict", async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  await work(session, write('a', 'one'));
  writeFileSync(join(cwd, 'a'), 'one, and mine');
  const { prompt } = await work(session, edit('a', 'one', 'two'));

  expect((await rewind(session, 0, {})).files).toMatchObject([{ path: 'a', conflict: true }]);
  await rewind(session, prompt);
  expect(filesIn(cwd)).toEqual({ a: 'one, and mine' });
});

test('what a session has seen of a file follows its branch', async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  const read = { name: 'read', arguments: { path: 'a' } };
  const lastResult = () => world.model.lastRequest.messages.at(-1).text;
  writeFileSync(join(cwd, 'a'), 'one');
  await work(session, read);
  writeFileSync(join(cwd, 'a'), 'one, and mine');
  await work(session, write('a', 'two'));
  expect(lastResult()).toContain('a has changed since you last saw it');

  const left = await work(session, read);
  await rewind(session, left.prompt);
  await work(session, write('a', 'two'));
  expect(filesIn(cwd)).toEqual({ a: 'one, and mine' });
  await rewind(session, left.answer);
  await work(session, write('a', 'two'));
  expect(filesIn(cwd)).toEqual({ a: 'two' });
});

test('even by force, nothing is written through a link or over a folder', async () => {
  const session = await world.converse();
  const [{ cwd }, outside] = [session.session, world.newDirectory()];
  await work(session, write('linked/a', 'same'), write('b', 'text'));
  rmSync(join(cwd, 'linked'), { recursive: true });
  writeFileSync(join(outside, 'a'), 'same');
  symlinkSync(outside, join(cwd, 'linked'));
  rmSync(join(cwd, 'b'));
  mkdirSync(join(cwd, 'b'));

  const { files } = await rewind(session, 0, { apply: true, force: true });
  expect(files.map(({ leftAlone }) => leftAlone)).toEqual([
    expect.stringContaining('directory'),
    expect.stringContaining('symlink'),
  ]);
  expect(filesIn(outside)).toEqual({ a: 'same' });
});

test("a file that can't be written is named in the conversation, and the others go back", async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  const { answer } = await work(session, write('folder/a', 'one'), write('b', 'one'));
  await rewind(session, 0);
  writeFileSync(join(cwd, 'folder'), 'a file now');

  const { files } = await rewind(session, answer);
  expect(files.map(({ path, leftAlone }) => [path, leftAlone !== ''])).toEqual([
    ['b', false],
    ['folder/a', true],
  ]);
  expect(filesIn(cwd)).toEqual({ b: 'one', folder: 'a file now' });
  await session.caughtUp();
  expect(session.entries.at(-1).body.kind.note.text).toMatch(/couldn't be put back:\nfolder\/a: /);
});

test("covers a spawned agent's changes, in a fork too, and waits for no busy session", async () => {
  const session = await world.converse();
  const { cwd } = session.session;
  world.model.callTools([{ name: 'task', arguments: { prompt: 'write it' } }]);
  world.model.callTools([write('a', 'by the agent')]);
  world.model.replyWith('Written');
  await work(session);
  const fork = await session.call(({ tree }) => tree.forkSession({ sessionId: session.id }));
  expect((await rewind({ ...fork.session, call: session.call.bind(session) }, 0, {})).files).toMatchObject([
    { path: 'a' },
  ]);

  const held = world.model.holdAfter('Thinking');
  const sent = await session.send('more');
  await held.reached;
  await expect(rewind(session, 0)).rejects.toMatchObject({ code: ProblemCode.CONFLICT });
  expect(filesIn(cwd)).toEqual({ a: 'by the agent' });
  await session.abort(sent);
  await sent.result();
  await rewind(session, 0);
  expect(filesIn(cwd)).toEqual({});
});
