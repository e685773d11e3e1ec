import { appendFileSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { SessionKind } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
const cli = (args, env?) => world.cluster.cli(args, { env });
const lines = (records) =>
  records.map((one) => `${typeof one === 'string' ? one : JSON.stringify(one)}\n`).join('');
const header = (id, cwd = '/gone') => ({ type: 'session', version: 3, id, cwd });
const said = (id, parentId, message) => ({ type: 'message', id, parentId, message });
const prompt = (id, parentId, content) => said(id, parentId, { role: 'user', content });

function save(folder, name, content) {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

test("with no path, each agent's usual folder is read, and a bad file doesn't stop the rest", async () => {
  const HOME = world.newDirectory();
  const claude = { type: 'user', uuid: 'a', sessionId: 'c', message: { content: 'from Claude Code' } };
  const veyyon = [
    header('v'),
    prompt('a', null, 'one'),
    ...Array(30).fill('{"secret'),
    prompt('c', 'b', 'two'),
  ];
  const damaged = save(HOME, '.veyyon/profiles/work/agent/sessions/-p/a.jsonl', lines(veyyon));
  const headless = save(HOME, '.omp/agent/sessions/-p/a.jsonl', lines(veyyon.slice(1)));
  // This one fails only after its first entries have been sent.
  const many = Array.from({ length: 1500 }, (_, index) => prompt(`${index}`, undefined, 'x'));
  const deep = save(HOME, '.pi/agent/sessions/-p/a.jsonl', lines([header('p'), ...many, '['.repeat(300)]));
  save(HOME, '.claude/projects/-p/a.jsonl', lines([claude]));
  save(
    HOME,
    '.claude/projects/-p/c/subagents/agent-1.jsonl',
    lines([{ ...claude, isSidechain: true, agentId: '1' }]),
  );
  const journal = save(
    HOME,
    '.claude/projects/-p/c/subagents/workflows/w/journal.jsonl',
    lines([{ type: 'started', agentId: '1' }]),
  );
  const empty = save(HOME, '.claude/projects/-p/empty.jsonl', '');
  save(HOME, '.codex/sessions/2026/01/02/a.jsonl', lines([{ type: 'session_meta', payload: { id: 'x' } }]));

  const { exitCode, json, stdout, stderr } = await cli(['session', 'import', '--json'], { HOME });

  expect(exitCode).toBe(1);
  expect(json.sessions.map(({ format }) => format)).toEqual(['pi', 'claude-code', 'claude-code', 'codex']);
  expect(json).toMatchObject({
    failures: [
      { path: headless, error: { code: 'invalid-argument' } },
      { path: deep, error: { code: 'limit-exceeded' } },
    ],
    skipped: [journal, empty],
  });
  const byteOffset = lines(veyyon.slice(0, 2)).length;
  expect(json.sessions[0]).toMatchObject({ path: damaged, warningCount: 31 });
  expect(json.sessions[0].warnings[0]).toMatchObject({ line: 3, byteOffset });
  expect(stderr).toContain(
    `Warning: ${damaged} has 31 problems.\n  line 3, byte ${byteOffset}: It is not valid JSON`,
  );
  expect(stderr).toContain('line 33');
  expect(stderr.split('\n').length).toBeLessThan(15);
  expect(stdout + stderr).not.toContain('secret');
  expect(readFileSync(headless, 'utf8')).toBe(lines(veyyon.slice(1)));
  const count = async (kinds) => (await world.link.client.sessions.listSessions({ kinds })).sessions.length;
  expect([await count([]), await count([SessionKind.SPAWNED])]).toEqual([3, 1]);
});

test('--resume imports a path, goes on with the model of the profile, and later takes only what is new', async () => {
  const cwd = world.newDirectory();
  const call = (id) => ({ type: 'toolCall', id, name: 'read', arguments: {} });
  const path = save(
    cwd,
    'old.jsonl',
    lines([
      header('resumed', cwd),
      { type: 'model_change', id: 'm', parentId: null, model: 'gone/model' },
      prompt('a', 'm', 'look'),
      said('b', 'a', { role: 'assistant', content: [call('long'), call('unanswered')] }),
      said('c', 'b', { role: 'toolResult', toolCallId: 'long', content: `${'line\n'.repeat(20_000)}end` }),
    ]),
  );
  world.model.replyWith('Going on');

  const { json } = await cli(['--resume', path, 'go on', '--json']);

  expect(json).toMatchObject({ outcome: 'completed', answer: 'Going on' });
  expect(world.model.requests[0].messages.map(({ role }) => role)).toEqual([
    'user',
    'assistant',
    'tool',
    'tool',
    'assistant',
    'user',
  ]);
  appendFileSync(path, lines([prompt('d', 'c', 'meanwhile')]));
  expect((await cli(['session', 'import', path, '--json'])).json.sessions).toMatchObject([
    { sessionId: json.sessionId, addedEntries: 1, leafKept: true },
  ]);
  expect((await cli(['session', 'import', path])).stdout).toContain('nothing new');
});

test("a session's own transcript stands for it and adds what pi appended, gzipped too, and for --resume in any profile", async () => {
  await cli(['profile', 'create', 'work']);
  world.cluster.writeConfig(world.config(), 'work');
  const { id, cwd } = (await world.converse({ profile: 'work' })).session;
  const path = save(cwd, 'own.jsonl.gz', gzipSync(lines([header(id), prompt('a', null, 'added by pi')])));
  world.model.replyWith('Here');

  expect((await cli(['--resume', path, 'go on', '--json'])).json).toMatchObject({
    sessionId: id,
    answer: 'Here',
  });
  expect(world.model.lastRequest.messages.map(({ text }) => text).join()).toMatch(/^added by pi\W+go on$/);
  expect((await cli(['session', 'import', path, '--profile', 'work'])).stdout).toContain('nothing new');
  expect((await cli(['session', 'show', path])).stderr).toContain('Use --profile work');
  expect((await cli(['session', 'show', `${path}.jsonl`])).stderr).toBe(
    `Can't open ${path}.jsonl. It doesn't exist.\n`,
  );
});
