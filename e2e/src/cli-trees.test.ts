import { renameSync } from 'node:fs';
import { beforeAll, beforeEach, expect, test } from 'vitest';
import { openTerminal } from './support/terminal';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
const cli = (args, cwd?) => world.cluster.cli(args, { cwd });
const json = async (args, cwd?) => (await cli([...args, '--json'], cwd)).json;
const read = async (sessionId) =>
  (await world.link.call(({ sessions }) => sessions.getSession({ sessionId }))).session;
const lastRequest = () => world.model.requests.at(-1);
const lastTexts = () => lastRequest().messages.map(({ text }) => text);

async function sessionWith(prompts, wanted = {}) {
  const session = await world.converse(wanted);
  for (const prompt of prompts) await session.turn(prompt);
  return session.session;
}

beforeAll(async () => {
  await cli(['profile', 'create', 'work']);
  world.cluster.writeConfig(world.config(), 'work');
});
beforeEach(() => world.model.respondBy(({ prompt }) => `re: ${prompt}`));

test('the tree shows branches and labels, with the active path first', async () => {
  const { id } = await sessionWith(['one', 'two\nlines']);
  expect((await cli(['session', 'navigate', id, '3'])).stdout).toBe('two\nlines\n');
  await cli(['chat', '-s', id, 'other \u001b[2J']);
  await cli(['session', 'label', id, '4', 'first', 'try']);

  expect((await cli(['session', 'tree', id])).stdout.split('\n')).toEqual([
    '1 • you: one',
    '2 • model: re: one',
    '6 ├─ • you: other \\u001b[2J',
    '7 │  ▶ model: re: other \\u001b[2J',
    '3 └─   you: two lines',
    '4      [first try] model: re: two lines',
    '',
  ]);
  expect((await json(['session', 'tree', id, 'FIRST'])).entries).toMatchObject([
    { entryId: '4', parentId: '3', shownParentId: null, label: 'first try', onActivePath: false },
  ]);
  world.configure({ treeFilterMode: 'user-only' });
  const newest = await json(['session', 'tree', id, '--limit', '2']);
  const earlier = await json(['session', 'tree', id, '--cursor', newest.nextCursor]);
  expect([newest, earlier].map((page) => page.entries.map(({ entryId }) => entryId))).toEqual([
    ['3', '6'],
    ['1'],
  ]);
  expect(await json(['session', 'navigate', id, 'start'])).toMatchObject({ leafId: null, text: 'one' });
});

test('fork --before returns the message, and a wrong entry is named', async () => {
  const { id } = await sessionWith(['one', 'two']);
  expect(await json(['session', 'fork', id, '--before', '3'])).toMatchObject({
    parentId: id,
    text: 'two',
    leafId: '2',
    counts: { entries: 2 },
  });
  const [reply, missing, word] = await Promise.all(
    ['2', '9', 'x'].map((entry) => cli(['session', 'fork', id, '--before', entry])),
  );
  expect(reply).toMatchObject({ exitCode: 1, stderr: expect.stringContaining("isn't a user message") });
  expect(missing).toMatchObject({ exitCode: 1, stderr: expect.stringContaining('no entry 9') });
  expect(word).toMatchObject({ exitCode: 2, stderr: expect.stringContaining(`"x" isn't an entry`) });
});

test('--resume runs in the profile and the directory of the session; --session stays in the selected one', async () => {
  const { id, cwd } = await sessionWith(['one'], { profile: 'work' });
  expect(await json(['--resume', id.slice(0, 8).toUpperCase(), 'and two'])).toMatchObject({ sessionId: id });
  expect(lastRequest().instructions).toContain(cwd);
  expect(await read(id)).toMatchObject({ profile: 'work', cwd });

  expect(await cli(['chat', '--session', id, 'three'])).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining('belongs to the profile "work"'),
  });
});

test('--resume with another profile forks it there, at its directory, and prints the new id', async () => {
  const source = await sessionWith(['one']);
  const { json: result, stderr } = await cli([
    '--profile',
    'work',
    '--resume',
    source.id,
    '--json',
    'and two',
  ]);

  expect(stderr).toContain(`into the profile "work" as ${result.sessionId}`);
  expect(await read(result.sessionId)).toMatchObject({
    profile: 'work',
    cwd: source.cwd,
    parentId: source.id,
  });
  expect(lastTexts()).toEqual(['one', 're: one', 'and two']);
  expect(await read(source.id)).toMatchObject({ profile: 'default', leafId: 2 });
});

test("--fork copies into this directory, in the source's profile, and a resent message makes no second fork", async () => {
  const source = await sessionWith(['one'], { profile: 'work' });
  const here = world.newDirectory();
  const args = ['--fork', source.id, '--submission-id', 'once', 'and two'];
  const { sessionId } = await json(args, here);

  expect(await read(sessionId)).toMatchObject({ profile: 'work', cwd: here, parentId: source.id });
  expect(await json(args, here)).toMatchObject({ sessionId, answer: 're: and two' });
});

test("--continue takes this directory's latest session of the selected profile, and no other", async () => {
  const { cwd } = await sessionWith(['older']);
  const latest = await sessionWith(['latest'], { cwd });
  await sessionWith(['at work'], { cwd, profile: 'work' });

  expect(await json(['--continue', 'go on'], cwd)).toMatchObject({ sessionId: latest.id });
  expect(await cli(['--continue', 'go on'], world.newDirectory())).toMatchObject({
    exitCode: 1,
    stderr: expect.stringContaining(`coppice --resume ${latest.id.slice(0, 8)}`),
  });
});

test('a session whose folder was renamed is listed, names the folder, and can be moved', async () => {
  const { id, cwd } = await sessionWith(['one']);
  const [renamed, again] = [`${cwd}-renamed`, `${cwd}-again`];
  renameSync(cwd, renamed);

  expect((await json(['session', 'list', '--cwd', cwd])).sessions).toMatchObject([{ sessionId: id }]);
  const refused = await cli(['--resume', id, 'and two'], renamed);
  expect(refused).toMatchObject({ exitCode: 1, stderr: expect.stringContaining(`${cwd} doesn't exist`) });
  expect(refused.stderr).toContain('--cwd DIR');
  expect(await read(id)).toMatchObject({ cwd, leafId: 2 });

  const terminal = openTerminal(world.cluster, `--resume ${id} 'and two'`, renamed);
  await terminal.shows(`Move the session to ${renamed}?`);
  terminal.type('y\r');
  expect((await terminal.ended).exitCode).toBe(0);
  expect(lastRequest().instructions).toContain(`Working directory: ${renamed}`);
  expect(lastTexts().join()).toContain(`changed from ${cwd} to ${renamed}`);

  renameSync(renamed, again);
  await cli(['--resume', id, '--cwd', again, 'and three']);
  expect(await read(id)).toMatchObject({ cwd: again, counts: { userMessages: 3 } });
});

test('an ambiguous prefix lists its candidates, and any title is kept', async () => {
  const ids = ['abcd0000-0000-4000-8000-000000000001', 'abcd1111-0000-4000-8000-000000000002'];
  for (const sessionId of ids)
    await world.link.call(({ sessions }) => sessions.createSession({ sessionId, session: { cwd: '/' } }));
  await world.link.call(({ sessions }) =>
    sessions.renameSession({ sessionId: ids[0], title: 'nul \0 名前' }),
  );
  await cli(['session', 'rename', 'abcd1', 'A', 'new', 'name']);

  const { error } = await json(['--resume', 'abcd', 'go on']);
  expect(error.code).toBe('ambiguous');
  expect(error.message.split('\n').slice(1)).toEqual([
    `  ${ids[0]}  default  nul \0 名前`,
    `  ${ids[1]}  default  A new name`,
  ]);
});
