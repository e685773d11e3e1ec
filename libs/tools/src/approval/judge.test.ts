import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { ApprovalMode, ApprovalRule, ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from '@jest/globals';
import { Workspace } from '../workspace.test-support';

let space;
beforeEach(() => void (space = new Workspace()));
afterEach(() => space.remove());

const { ASK, ASK_COMMAND, AUTO } = ApprovalMode;
const commandRules = (...prefixes) => prefixes.map((commandPrefix) => ({ toolName: 'bash', commandPrefix }));

function setPolicy(mode, { allow = [], deny = [] } = {}) {
  const complete = (rule) => ApprovalRule.create(rule);
  space.scope = { ...space.scope, policy: { mode, allow: allow.map(complete), deny: deny.map(complete) } };
}

async function verdict(name, args) {
  const prepared = await space.prepare(name, args);
  if (prepared.kind === 'runnable') return prepared.approval ? 'ask' : 'run';
  return prepared.result.status === ToolStatus.DENIED ? 'deny' : prepared.result.text;
}

const ofCommand = (command) => verdict('bash', { command });
const ofWrite = (path) => verdict('write', { path, content: 'x' });

test.each([
  [ASK, 'run ask ask ask ask ask ask ask ask'],
  [ApprovalMode.UNSPECIFIED, 'run ask ask ask ask ask ask ask ask'],
  [ASK_COMMAND, 'run run ask ask ask ask ask ask ask'],
  [AUTO, 'run run run run run run run run run'],
])('mode %d', async (mode, expected) => {
  setPolicy(mode);
  const verdicts = await Promise.all([
    verdict('read', { path: 'a' }),
    ofWrite('a'),
    ofCommand('ls'),
    ofWrite('../project-2/a'),
    ofWrite('sub/.GIT/config'),
    verdict('read', { path: '~/a' }),
    verdict('grep', { pattern: 'a', path: '..' }),
    verdict('find', { path: space.home }),
    verdict('git', { command: 'log', directory: '..' }),
  ]);
  expect(verdicts.join(' ')).toBe(expected);
});

test.each([
  'npm test',
  ` npm  "test" -- --watch 'a; b' *.ts $X "\${Y}" # ; rm x`,
  'npm test 2>&1 | tail -5 && (npm test || { tail a; })\nnpm test >/dev/null &',
  'npm \\\n test',
  'rm -rf build',
])('rules cover %j', async (command) => {
  setPolicy(ASK, { allow: commandRules('npm test', 'tail', 'rm -rf build $') });
  expect(await ofCommand(command)).toBe('run');
});

test.each([
  ...[
    'npm',
    'npm testing',
    'npm $X',
    'npm tes?',
    './npm test',
    '$X test',
    'np* test',
    '{npm,rm} test',
    '# npm test',
  ],
  ...[';', '&&', '||', '|', '|&', '&', '\n'].map((joint) => `npm test ${joint} rm x`),
  ...[
    '$(rm x)',
    '`rm x`',
    '"$(tail a)"',
    '<(rm x)',
    '${X:-$(rm x)}',
    '${X@P}',
    '$((X))',
    '$[X]',
    '"',
    ')',
    '&&',
    'a#b; rm x',
  ].map((rest) => `npm test ${rest}`),
  ...['> a', '>> a', '&> a', '>& a', '2> a', '>| a', '<> a', '< ../a', '> $X', '<<E\nx\nE', '<<< x'].map(
    (rest) => `npm test ${rest}`,
  ),
  ...['X=1 npm test', 'PATH=.; npm test', '(rm x)', '(npm test) > a', '> a', 'npm() { tail a; }; npm test'],
  ...[
    'rm -rf build /',
    'rm -rf build*',
    'tail a | (rm -rf build)',
    `${'('.repeat(20_000)}npm test${' )'.repeat(20_000)}`,
  ],
])('rules do not cover command %#', async (command) => {
  setPolicy(ASK_COMMAND, { allow: commandRules('npm test', 'tail', 'rm -rf build $') });
  expect([command, await ofCommand(command)]).toEqual([command, 'ask']);
});

test.each([
  ['git push', 'deny'],
  ['ls && X=1 \\git "push" origin > log', 'deny'],
  ['/usr/bin/git -C sub --no-pager push', 'deny'],
  ['echo "$(git push)"', 'deny'],
  ['for x in a; do git push; done', 'deny'],
  ['sudo -u me timeout 5 git push', 'deny'],
  [`env sh -c 'ls; eval git push'`, 'deny'],
  ['rm build -rf', 'deny'],
  ['git stash push', 'run'],
  ['git commit -m "git push"', 'run'],
  ['git pushy', 'run'],
  ['$GIT push', 'ask'],
  [`echo ${'$(ls)'.repeat(201)}`, 'ask'],
  ['echo "unclosed', 'ask'],
])('under auto, with deny rules, %j gets %s', async (command, expected) => {
  setPolicy(AUTO, { allow: commandRules('git'), deny: commandRules('git push', 'rm -rf') });
  expect(await ofCommand(command)).toBe(expected);
});

test.each([
  ['npm test -- a | tail -3', ['npm test', 'tail']],
  ['git add . && git commit -m "it\'s done"', ['git add', 'git commit']],
  ['npm run lint -- --fix', ['npm run lint']],
  ['rm -rf "my dir"', ["rm -rf 'my dir' $"]],
  ['sudo ls', ['sudo ls $']],
  [`bash -c "echo 'a' \\$"`, [`bash -c 'echo '\\''a'\\'' $' $`]],
  ['git push', ['git push $']],
  ['ls; rm *.o', []],
  ['cat a | sh', []],
  ['python3 - <<E\nprint()\nE', []],
])('%j proposes %j', async (command, prefixes) => {
  setPolicy(ASK);
  const { approval } = await space.prepare('bash', { command });
  expect(approval).toMatchObject({ toolName: 'bash', subject: command, rules: commandRules(...prefixes) });
  setPolicy(ASK, { allow: approval.rules });
  expect(await ofCommand(command)).toBe(prefixes.length > 0 ? 'run' : 'ask');
});

test('a rule that is no single command is an error, not a rule that never matches', async () => {
  setPolicy(AUTO, { deny: commandRules('git push *') });
  expect(await ofCommand('git push origin')).toContain('approvals.yml');
});

test("an edit's approval shows its diff, and its rule covers later changes in the directory", async () => {
  setPolicy(ASK);
  space.put({ a: 'old\n' });
  const { approval } = await space.prepare('edit', { path: 'a', oldText: 'old', newText: 'new' });
  expect(approval).toMatchObject({
    subject: 'a',
    diff: expect.stringContaining('-old\n+new\n'),
    rules: [{ toolName: 'edit', path: space.cwd }],
  });
  setPolicy(ASK, { allow: approval.rules });
  expect(await Promise.all(['b/c', '../b', '.git/hooks/x', '.git'].map(ofWrite))).toEqual([
    'run',
    'ask',
    'ask',
    'ask',
  ]);
});

test('paths are judged after symlinks, also where nothing exists yet', async () => {
  setPolicy(ASK_COMMAND);
  space.put({ '../outside/deep/a': '', '.git/config': '', 'in/a': '' });
  const links = {
    out: '../outside/deep',
    dangling: '../nowhere/a',
    chain: 'dangling',
    meta: '.git',
    alias: 'in',
    loop: 'loop',
  };
  for (const [name, target] of Object.entries(links)) symlinkSync(target, space.path(name));
  for (const path of ['out/a', 'out/new/b', 'out/../b', 'new/../out/b', 'dangling', 'chain', 'meta/config']) {
    expect([path, await ofWrite(path)]).toEqual([path, 'ask']);
  }
  expect(await ofWrite('alias/b')).toBe('run');
  expect(await ofWrite('loop')).toContain('too many symbolic links');
  symlinkSync(space.cwd, space.path('../shortcut'));
  space.scope = { ...space.scope, cwd: space.path('../shortcut') };
  expect(await ofWrite(space.path('b'))).toBe('run');
});

test('a path that leads elsewhere by the time of the run is left alone', async () => {
  space.put({ 'in/a': '' });
  const prepared = await space.prepare('write', { path: 'in/b', content: 'x' });
  rmSync(space.path('in'), { recursive: true });
  symlinkSync('..', space.path('in'));
  expect((await space.run(prepared)).text).toContain('Nothing was done');
  expect(existsSync(space.path('../b'))).toBe(false);
});

test('a denied path is denied through links, in searches and in commands', async () => {
  space.put({ 'private/a': 'word', open: 'word' });
  symlinkSync('private', space.path('alias'));
  const deny = ['read', 'write', 'bash'].map((toolName) => ({ toolName, path: space.path('alias') }));
  setPolicy(AUTO, { allow: deny, deny });
  expect(await verdict('read', { path: 'private/a' })).toBe('deny');
  expect(await verdict('edit', { path: 'alias/a', oldText: 'absent', newText: '' })).toBe('deny');
  expect(await ofCommand('cat alias/a')).toBe('deny');
  expect(await ofCommand('echo > private/b')).toBe('deny');
  expect(await ofCommand('cat open')).toBe('run');
  expect((await space.call('grep', { pattern: 'word' })).text).toBe(
    'open:1:word\n[Paths that a deny rule covers were left out.]',
  );
});

test('a rule may name only a tool', async () => {
  setPolicy(ASK, {
    allow: [{ toolName: 'bash' }, { toolName: 'write' }, { toolName: 'read' }],
    deny: [{ toolName: 'ask_user' }],
  });
  expect([await ofCommand('X=1 ls > a'), await ofWrite('a'), await ofWrite('../a')]).toEqual([
    'run',
    'run',
    'ask',
  ]);
  expect(await verdict('read', { path: '../a' })).toBe('run');
  expect(await verdict('ask_user', { question: 'Which?' })).toBe('deny');
});
