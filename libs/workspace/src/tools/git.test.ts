import { execFileSync } from 'node:child_process';
import { chmodSync, existsSync, readdirSync, statSync, utimesSync } from 'node:fs';
import { ApprovalMode, ApprovalRule, ToolStatus } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { Workspace } from '../workspace.test-support';

let space;
beforeEach(() => void (space = new Workspace()));
afterEach(() => space.remove());

const git = async (command, more) => (await space.call('git', { command, ...more })).text;
const shell = (script) =>
  execFileSync('sh', ['-ec', script], { cwd: space.cwd, env: space.scope.env, stdio: 'pipe' });

beforeEach(() => {
  space.put({
    a: 'one\n',
    touched: 'same\n',
    'sub/b': 'two\n',
    '../.gitconfig': '[user]\nname=Test\nemail=test@example.com\n',
  });
  shell('git init -q -b main; git add .; git commit -qm first');
  space.put({ a: 'uno\n', 'sub/b': 'dos\n' });
  utimesSync(space.path('touched'), 1, 1);
});

test('status, log, diff, show and blame', async () => {
  expect(await git('status', { options: ['--short'] })).toBe(' M a\n M sub/b\n');
  expect(await git('log', { options: ['--format=%s', '-n1'] })).toBe('first\n');
  expect(await git('diff', { paths: ['a'] })).toMatch(/-one\n\+uno\n$/);
  expect(await git('diff', { options: ['--name-only'] })).toBe('1\t1\ta\n1\t1\tsub/b\n');
  expect(await git('show', { revisions: ['HEAD:sub/b'] })).toBe('two\n');
  expect(await git('blame', { revisions: ['HEAD'], paths: ['a'], options: ['-L1,1'] })).toMatch(
    /Test.*one\n$/,
  );
  expect(await git('status', { directory: '..' })).toContain('not a git repository');
});

test('a session in a subfolder sees that folder, and asks for the rest', async () => {
  space.scope = {
    ...space.scope,
    cwd: space.path('sub'),
    policy: { mode: ApprovalMode.ASK_COMMAND, allow: [], deny: [] },
  };
  expect(await git('diff', { options: ['--numstat'] })).toBe('1\t1\tsub/b\n');
  expect(await git('show', { revisions: ['HEAD:b'] })).toBe('two\n');
  expect(await git('show', { revisions: ['HEAD:../a'] })).toContain(
    'Set directory to a folder that holds it',
  );
  for (const args of [{ paths: ['../a'] }, { directory: '..' }]) {
    expect((await space.prepare('git', { command: 'show', ...args })).approval.reason).toContain('outside');
  }
});

test('a file that is denied to read stays out', async () => {
  const deny = [ApprovalRule.create({ toolName: 'read', path: space.path('a') })];
  space.scope = { ...space.scope, policy: { ...space.scope.policy, deny } };
  const note = '[Paths that a deny rule covers were left out.]';
  expect(await git('diff', { options: ['--numstat'] })).toBe(`1\t1\tsub/b\n${note}`);
  expect(await git('status', { options: ['--short'] })).toBe(` M sub/b\n${note}`);
  expect(await git('log', { options: ['--follow', '--format=%s'], paths: ['sub/b'] })).toBe('first\n');
  expect((await space.call('git', { command: 'show', revisions: ['HEAD:a'] })).status).toBe(
    ToolStatus.DENIED,
  );
});

test('the lines of a file of secrets stay out of diffs and history, unless it is named', async () => {
  space.put({ 'sub/.env': 'A=hush\n', 'old.pem': 'hush\n', '.env.example': 'A=sample\n' });
  shell('git add .; git commit -qm second; git rm -q old.pem; git commit -qm third');
  space.put({ 'sub/.env': 'A=hush2\n', '.env.example': 'A=sample2\n' });
  for (const [command, more] of [
    ['diff', {}],
    ['diff', { paths: ['*.env*'], options: ['--stat', '-U1'] }],
    ['show', { revisions: ['HEAD~', 'HEAD:a'] }],
    ['log', { options: ['-p', '-n1', '--oneline', '--graph'] }],
  ]) {
    const text = await git(command, more);
    expect(text).toMatch(/sample[^]*were left out/);
    expect(text).not.toContain('hush');
  }
  expect(await git('diff', { directory: 'sub' })).not.toContain('hush');
  expect(await git('status', { options: ['--short'] })).toBe(' M .env.example\n M sub/.env\n');
  expect(await git('diff', { paths: ['sub/.env'] })).toContain('+A=hush2');
});

test.each([
  { command: 'commit' },
  { command: 'diff', options: ['--output=out'] },
  { command: 'diff', options: ['--ext-diff'] },
  { command: 'diff', options: ['--no-index'] },
  { command: 'log', options: ['--show-signature'] },
  { command: 'log', revisions: ['--output=out'] },
  { command: 'status', options: ['-v'] },
  { command: 'blame', options: ['--contents=a'], paths: ['a'] },
])('%j is refused', async (args) => {
  expect((await space.prepare('git', args)).kind).toBe('refused');
});

test('no setting makes it run a program or write', async () => {
  const [program, trace] = [space.path('../program'), space.path('../ran')];
  const script = `#!/bin/sh\necho "$0 $*" >> ${trace}\nexit 1\n`;
  space.put({ '../program': script, '.gitattributes': '* filter=f diff=d\n' });
  chmodSync(program, 0o755);
  const keys =
    'core.fsmonitor core.pager diff.external diff.d.command diff.d.textconv filter.f.clean filter.f.process gpg.program';
  shell(`
    git init -q inner; (cd inner; echo '* filter=g' > .gitattributes; echo 1 > c; git add .; git commit -qm inner)
    git add inner
    git update-ref HEAD $(git cat-file commit HEAD | awk '/^committer/ { print; print "gpgsig -----BEGIN PGP SIGNATURE-----"; next } 1' | git hash-object -t commit -w --stdin)
    echo 2 > inner/c; git -C inner config filter.g.clean ${program}
    for key in ${keys}; do git config $key ${program}; done
    git config filter.f.required true; git config log.showSignature true; git config format.pretty '%G? %s'
    git config diff.submodule diff; git config status.submoduleSummary true
    git config --global trace2.normalTarget ${trace}
    mkdir -p .git/hooks; cp ${program} .git/hooks/post-index-change
    rm -f ${trace}`);
  space.scope = { ...space.scope, env: { ...space.scope.env, GIT_TRACE: trace, GIT_EXTERNAL_DIFF: program } };
  const snapshot = () =>
    readdirSync(space.cwd, { recursive: true }).map((name) => [name, statSync(space.path(name)).mtimeMs]);
  const before = snapshot();
  for (const args of [
    { command: 'status' },
    { command: 'diff' },
    { command: 'diff', revisions: ['HEAD'] },
    { command: 'log', options: ['-p'] },
    { command: 'show' },
    { command: 'show', revisions: ['HEAD:a'] },
    { command: 'blame', paths: ['a'] },
  ]) {
    expect([args, await space.call('git', args)]).toMatchObject([args, { status: ToolStatus.OK }]);
  }
  expect(existsSync(trace)).toBe(false);
  expect(snapshot()).toEqual(before);
  shell('GIT_TRACE2=0 git status || true');
  expect(existsSync(trace)).toBe(true);
});

test("a partial clone doesn't fetch", async () => {
  shell(
    'git config uploadpack.allowFilter true; git clone -q --no-checkout --filter=blob:none "file://$PWD" partial',
  );
  const packs = () => readdirSync(space.path('partial/.git/objects/pack'));
  const before = packs();
  const result = await space.call('git', { command: 'show', directory: 'partial' });
  expect([result.status, packs()]).toEqual([ToolStatus.ERROR, before]);
});
