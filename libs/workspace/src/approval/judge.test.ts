import { existsSync, mkdirSync, rmSync, symlinkSync } from 'node:fs';
import { ApprovalMode, ApprovalRule, ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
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
  `CI=1 NODE_ENV=test DEBUG='app:*' TZ=Europe/Berlin npm test | LC_ALL=C.UTF-8 tail`,
  'DEBUG=app:* CI= npm test',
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
  ...[
    ...[
      'PATH=bin',
      'LD_PRELOAD=a.so',
      'NODE_OPTIONS=--inspect',
      'BASH_ENV=a',
      'PYTHONPATH=a',
      'HOME=a',
      'ci=1',
    ],
    ...['npm_config_script_shell=a', 'GIT_PAGER=sh', 'NODE_ENV=production', 'LANG=../a', 'TZ=/etc/a'],
    ...['CI=1 PATH=bin', 'CI=$X', 'CI=$(tail a)', `CI='a; b'`, 'CI+=1', 'CI[0]=1', 'CI=(1)', 'CI=~', 'CI=1;'],
    ...['export CI=1;', 'env PATH=bin'],
  ].map((before) => `${before} npm test`),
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
  ['CI=1 git push', 'deny'],
  ['/usr/bin/git -C sub --no-pager push', 'deny'],
  ['echo "$(git push)"', 'deny'],
  ['for x in a; do git push; done', 'deny'],
  ['sudo -u me timeout 5 git push', 'deny'],
  [`env sh -c 'ls; eval git push'`, 'deny'],
  ['rm build -rf', 'deny'],
  ['rm -fr build', 'deny'],
  ['rm -r -vf build', 'deny'],
  ['rm -r build --verbose', 'run'],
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
  ['CI=1 npm test -- a.ts', ['npm test']],
  ['CI=1 npx jest src/a.test.ts -t "adds up"', ['npx jest']],
  ['npx --no-install playwright test a', ['npx --no-install playwright test']],
  ['pnpm exec vitest run *.ts', ['pnpm exec vitest']],
  ['yarn jest a', ['yarn jest']],
  ['./node_modules/.bin/tsc --noEmit', ['./node_modules/.bin/tsc']],
  ['uv run pytest -k a', ['uv run pytest']],
  ['uv run --frozen python3.12 -m pytest a', ['uv run --frozen python3.12 -m pytest']],
  ['.venv/bin/python -m unittest a', ['.venv/bin/python -m unittest']],
  ['bundle exec rspec a', ['bundle exec rspec']],
  ['node --test a.test.js', ['node --test']],
  ['node --import tsx --test a.test.ts', ['node --import tsx --test']],
  ['node a.js --test', ['node a.js --test $']],
  ['node a.js', ['node a.js $']],
  ['node --import $X --test', []],
  ['npx rimraf a', ['npx rimraf a $']],
  ['npx ls', ['npx ls $']],
  ['npx -p other jest', ['npx -p other jest $']],
  ['npm exec jest', ['npm exec jest $']],
  ['uv run python a.py', ['uv run python a.py $']],
  ['python -m pip install a', ['python -m pip install a $']],
  ['/tmp/a/jest b', ['/tmp/a/jest b $']],
  ['NODE_OPTIONS=--inspect npx jest', []],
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

const KEYS = '../.coppice/profiles/default/keys.yml';
const RULES = '../.coppice/profiles/default/approvals.yml';

function putSecrets() {
  space.put({ '.env': 'TOKEN = hush\n', '.env.example': 'TOKEN=', log: 'TOKEN', 'src/a.ts': 'TOKEN' });
  space.put({ 'web/.env.local': 'TOKEN=hush', [KEYS]: 'TOKEN: hush', [RULES]: '', '../notes': 'TOKEN' });
  symlinkSync('.env', space.path('alias'));
}

/** Gives each item beside its verdict, so that a failure names it. */
async function expectVerdicts(judge, expected) {
  for (const [wanted, items] of Object.entries(expected))
    for (const item of items) expect([item, await judge(item)]).toEqual([item, wanted]);
}

test("secrets, files that run by themselves and Coppice's home ask, whatever folders and tools are allowed", async () => {
  putSecrets();
  const allow = ['read', 'write'].flatMap((toolName) =>
    ['', space.home, `${space.home}/**/*`].map((path) => ({ toolName, path })),
  );
  setPolicy(ASK_COMMAND, { allow });
  await expectVerdicts((path) => verdict('read', { path }), {
    ask: ['.env', 'alias', 'src/../.ENV', KEYS, '~/.ssh/config'],
    run: ['.env.example', '.mcp.json', '../notes'],
  });
  await expectVerdicts(ofWrite, {
    ask: [
      '.husky/pre-commit',
      '.envrc',
      '.vscode/tasks.json',
      '.claude/settings.json',
      '.mcp.json',
      '.env.test',
      '~/.coppice/new',
    ],
    run: ['.env.sample', 'package.json'],
  });
  expect(await verdict('git', { command: 'show', revisions: ['HEAD:.env'] })).toBe('ask');
  expect((await space.prepare('grep', { pattern: 'a', path: '.env' })).approval).toMatchObject({
    reason: '.env usually holds secrets, which the model would see.',
    rules: [],
  });
});

test("a file of Coppice's that is a link into the project is still its own", async () => {
  mkdirSync(space.path('../.coppice'));
  symlinkSync(space.path('rules.yml'), space.path('../.coppice/approvals.yml'));
  space.scope = { ...space.scope, ownPaths: ['~/.coppice/approvals.yml'] };
  setPolicy(ASK_COMMAND);
  await expectVerdicts(ofWrite, { ask: ['rules.yml'], run: ['other.yml'] });
});

test('a read counts as approved by an answer, or by a rule that names the file', async () => {
  putSecrets();
  const ofRead = async (path) => {
    const { approval, isUnmasked } = await space.prepare('read', { path });
    return `${approval ? 'asks' : 'runs'}${isUnmasked ? ', approved' : ''}`;
  };
  const allow = ['~/*/.env', '~/project/src', '~/project/log'].map((path) => ({ toolName: 'read', path }));
  setPolicy(ASK_COMMAND, { allow: [...allow, { toolName: 'write', path: '~/.coppice/token' }] });
  await expectVerdicts(ofRead, {
    'runs, approved': ['.env', 'log'],
    'asks, approved': ['web/.env.local'],
    runs: ['src/a.ts'],
  });
  expect(await ofWrite('~/.coppice/token')).toBe('ask');
  setPolicy(AUTO);
  expect(await ofRead('.env')).toBe('runs');
});

test("auto asks nothing, and refuses a change to Coppice's home", async () => {
  putSecrets();
  await expectVerdicts(ofWrite, {
    run: ['.envrc', '~/.coppice/profiles/a/skills/b/SKILL.md'],
    deny: [RULES],
  });
  await expectVerdicts(ofCommand, {
    run: ['cat .env'],
    deny: ['cd ~/.coppice && echo >> profiles/a/approvals.yml'],
  });
});

test("searches pass secrets and Coppice's home by, unless they begin there", async () => {
  putSecrets();
  space.put({ '.env-venv/a.py': 'TOKEN' });
  space.scope = { ...space.scope, cwd: space.home };
  const lines = async (name, args) => (await space.call(name, args)).text.split('\n').sort();
  const note = expect.stringContaining('were left out');
  const open = ['notes', 'project/.env-venv/a.py', 'project/.env.example', 'project/log', 'project/src/a.ts'];
  expect(await lines('grep', { pattern: 'TOKEN', filesOnly: true, includeIgnored: true })).toEqual([
    note,
    ...open,
  ]);
  expect(await lines('find', { pattern: '*.{yml,local}' })).toEqual(['Nothing found.', note]);
  expect(await lines('grep', { pattern: 'TOKEN', path: '.coppice' })).toEqual([
    expect.stringContaining('hush'),
  ]);
});

test('a rule for a reading program covers the project, without its secrets', async () => {
  putSecrets();
  const programs = commandRules(
    'tail',
    'cat',
    'grep',
    'ls',
    'cut',
    'echo',
    'diff',
    'cd',
    'git diff',
    'npm test',
    'cp',
  );
  setPolicy(ASK_COMMAND, { allow: [...programs, { toolName: 'read', path: '~/docs' }] });
  await expectVerdicts(ofCommand, {
    run: [
      ...['tail -5 log', 'cat src/*.ts l?g {log,.env.example}', 'cat ~/docs/a', 'ls -la .env', 'echo .env ~'],
      ...[
        'grep process.env log',
        'grep /api/users log',
        'cut -d/ -f1 log',
        'cat log /dev/null',
        'cd src && cat ../log',
      ],
      ...[
        'grep -rn TOKEN src',
        'cd src && grep -r TOKEN',
        'grep -r --include=*.ts TOKEN .',
        'npm test -- ../notes',
      ],
      'cd .. && npm test | tail -n 5',
    ],
    ask: [
      ...[
        `tail ${KEYS}`,
        'tail ~/notes',
        'tail "$HOME/notes"',
        'tail /absent',
        'cat $FILE',
        'cat ~root/a',
        'ls ..',
      ],
      ...[
        'cat .env',
        'cat alias',
        'cat *',
        'cat .e*',
        'cat .en[v]',
        'cat .{env,x}',
        `cat '.e'n\\v`,
        'cat w*/.env.l*',
      ],
      ...[
        'cd web; cat .env.local',
        'cd && cat notes',
        'cd .. && ls',
        'cd $X && cat log',
        '(cd src); grep -r TOKEN',
      ],
      ...['grep -r TOKEN .', 'grep -rn log', 'grep -f.env log', 'grep --file=.env log', 'diff -rN src web'],
      ...['git diff HEAD:.env', 'git diff --no-index log ../notes', 'git diff --output=.git/hooks/pre-push'],
      ...['cp .env copy', 'cp log .husky/pre-commit', `cp log ${RULES}`],
    ],
  });
});

test.each([
  ['tail ../notes', ['tail ../notes $']],
  ['node --env-file=.env a.js', ['node --env-file=.env a.js $']],
  ['tail .env', []],
  [`cp log ${RULES}`, []],
])('%j, which a rule for its program would not cover, proposes %j', async (command, prefixes) => {
  putSecrets();
  setPolicy(ASK_COMMAND);
  const { rules } = (await space.prepare('bash', { command })).approval;
  expect(rules).toMatchObject(commandRules(...prefixes));
  setPolicy(ASK_COMMAND, { allow: rules });
  expect(await ofCommand(command)).toBe(prefixes.length > 0 ? 'run' : 'ask');
});

test('a rule for all of bash still asks where a command names a guarded file', async () => {
  putSecrets();
  setPolicy(ASK_COMMAND, { allow: [{ toolName: 'bash' }] });
  await expectVerdicts(ofCommand, {
    run: ['cat ../notes > copy'],
    ask: ['sort < .env', `echo >> ${RULES}`, 'echo > .envrc', `sh -c 'cat .env'`],
  });
});

test('what may not be read is not edited, quoted or globbed', async () => {
  putSecrets();
  const miss = (path) => verdict('edit', { path, oldText: 'TOKEN=hush', newText: '' });
  setPolicy(ASK_COMMAND);
  for (const path of ['.env', KEYS, '../notes'])
    expect(await miss(path)).toMatch(/^The edit doesn't apply. No more/);
  expect(await miss('log')).toContain("oldText isn't in the file");

  setPolicy(AUTO, {
    deny: [
      { toolName: 'read', path: '~/project/.env' },
      { toolName: 'edit', path: '~/project/src' },
    ],
  });
  expect([await miss('.env'), await ofWrite('alias')]).toEqual(['deny', 'deny']);
  await expectVerdicts(ofCommand, {
    deny: [
      'cat .env*',
      'cat < .e?v',
      'cd src && cat ../.env',
      `sudo sh -c 'cat $PWD/.e*'`,
      'grep -r a',
      'ls > src/b',
    ],
    run: ['cat .env.example src/a.ts', 'grep -r a src', '$CC a.c'],
  });
});

test("a rule's path may be a glob", async () => {
  const paths = [
    '~/project/.env*',
    '/**/private',
    '~/project/app/(shop)/[id]/*.{sql,csv}',
    '~/project/[slug]',
  ];
  setPolicy(AUTO, { deny: paths.map((path) => ({ toolName: 'read', path })) });
  await expectVerdicts((path) => verdict('read', { path }), {
    deny: ['.env', '.ENV.local', 'a/.b/private/c', 'private', 'app/(shop)/[id]/a.csv', '[slug]/a'],
    run: ['web/.env', 'privates', 'app/(shop)/[id]/a.ts'],
  });
  space.put({ '.env.example': 'word', 'a/private/b': 'word', 'a/c': 'word' });
  expect((await space.call('grep', { pattern: 'word' })).text).toBe(
    'a/c:1:word\n[Paths that a deny rule covers were left out.]',
  );
});
