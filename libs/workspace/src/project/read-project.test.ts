import { execFileSync } from 'node:child_process';
import {
  existsSync,
  mkdirSync,
  mkdtempSync,
  realpathSync,
  rmSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join, relative } from 'node:path';
import { ProjectScope, ReadProjectRequest } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { projectOf } from './environment';
import { readProject } from './read-project';

let user;
beforeEach(() => {
  user = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-notes-')));
  mkdirSync(join(user, 'repo/.git'), { recursive: true });
});
afterEach(() => rmSync(user, { recursive: true }));

/** From the user's folder. `-> TARGET` is a symlink. */
function put(files) {
  for (const [name, content] of Object.entries(files)) {
    const path = join(user, name);
    mkdirSync(dirname(path), { recursive: true });
    if (String(content).startsWith('-> ')) symlinkSync(content.slice(3), path);
    else writeFileSync(path, content);
  }
}

async function read({ cwd = 'repo', env = {}, ...request } = {}) {
  const own = join(user, '.coppice');
  const home = { configDir: own, dataDir: own, stateDir: own };
  const hostEnv = { PATH: process.env.PATH, HOME: user, ...env };
  const project = projectOf(ProjectScope.create({ cwd: join(user, cwd), profile: 'default', home }), hostEnv);
  const response = await readProject(project, ReadProjectRequest.create(request), hostEnv);
  const files = response.instructionFiles.filter(({ text }) => text);
  return {
    ...response,
    paths: files.map(({ path }) => relative(user, path)),
    texts: files.map(({ text }) => text),
    warnings: response.warnings.map((warning) => warning.replaceAll(`${user}/`, '')),
  };
}

const denying = (path) => [{ rule: { toolName: 'read', path } }];
const git = (...args) =>
  execFileSync('git', ['-c', 'user.name=Test', '-c', 'user.email=test@example.com', ...args], {
    cwd: join(user, 'repo'),
    stdio: 'pipe',
  });

test("the user's files come first, and then the project's from the root down", async () => {
  const paths = [
    '.claude/CLAUDE.md',
    '.codex/AGENTS.md',
    '.coppice/profiles/default/AGENTS.md',
    'repo/agents.md',
    'repo/CLAUDE.md',
    'repo/.claude/CLAUDE.md',
    'repo/CLAUDE.local.md',
    'repo/web/AGENTS.override.md',
  ];
  const unread = ['AGENTS.md', 'repo/web/AGENTS.md', 'repo/web/src/AGENTS.md', 'repo/api/AGENTS.md'];
  put(Object.fromEntries([...paths, ...unread].map((path) => [path, `Of ${path}`])));
  put({ '.codex/AGENTS.override.md': '\n' });
  expect(await read({ cwd: 'repo/web' })).toMatchObject({ paths, warnings: [] });
});

test("the other agents' variables move their folders, and a deny rule keeps a file out", async () => {
  put({ '.claude/CLAUDE.md': 'Usual', 'a/CLAUDE.md': 'A', 'b/AGENTS.md': 'B' });
  const env = { CLAUDE_CONFIG_DIR: join(user, 'a'), CODEX_HOME: join(user, 'b') };
  expect((await read({ env })).texts).toEqual(['A', 'B']);
  expect(await read({ env, deny: denying('~/a') })).toMatchObject({ texts: ['B'], warnings: [] });
});

test("a host that can't see the home takes the profile's file from the runner", async () => {
  put({ 'style.md': 'Tabs.' });
  const path = join(user, '.coppice/profiles/default/AGENTS.md');
  const { texts } = await read({ profileInstructions: { path, text: 'Mine. @~/style.md' } });
  expect(texts).toEqual(['Mine. @~/style.md', 'Tabs.']);
});

test.each(['-> AGENTS.md', '@AGENTS.md\r\n', '\uFEFFBe brief.\r\n'])(
  'a CLAUDE.md of %j adds nothing to AGENTS.md',
  async (claude) => {
    put({ 'repo/AGENTS.md': 'Be brief.', 'repo/CLAUDE.md': claude });
    expect(await read()).toMatchObject({ texts: ['Be brief.'], warnings: [] });
  },
);

test('imports start from the file that has them, end at a cycle, and are masked', async () => {
  put({
    'repo/CLAUDE.md': 'Ask @someone about @types/node and @/components. See @docs/a.md.',
    'repo/docs/a.md': 'A, then @b.md and @../CLAUDE.md',
    'repo/docs/b.md': 'B has a-made-up-value-123, as @a.md says',
  });
  const { paths, texts, warnings } = await read({ env: { SHOP_TOKEN: 'a-made-up-value-123' } });
  expect([paths, warnings]).toEqual([['repo/CLAUDE.md', 'repo/docs/a.md', 'repo/docs/b.md'], []]);
  expect(texts[2]).toBe('B has [masked:SHOP_TOKEN], as @a.md says');
});

test.each([
  ['repo/CLAUDE.md', '.env', 'usually holds secrets'],
  ['repo/CLAUDE.md', 'to-env.md', 'usually holds secrets'],
  ['repo/CLAUDE.md', '../outside.md', 'outside the project'],
  ['repo/CLAUDE.local.md', '~/outside.md', 'outside the project'],
  ['repo/CLAUDE.md', 'up/outside.md', 'outside the project'],
  ['repo/CLAUDE.md', 'private/plan.md', 'A rule denies'],
  ['repo/CLAUDE.md', 'gone.md', 'no such file'],
  ['repo/CLAUDE.md', 'picture.png', 'UTF-8'],
  ['.claude/CLAUDE.md', '~/.ssh/config', 'usually holds secrets'],
  ['.claude/CLAUDE.md', '~/.coppice/notes.md', "Coppice's own"],
])("%s can't import @%s", async (importer, path, reason) => {
  const hidden = ['repo/.env', 'outside.md', 'repo/private/plan.md', '.ssh/config', '.coppice/notes.md'];
  put(Object.fromEntries(hidden.map((name) => [name, 'Hidden'])));
  put({ 'repo/to-env.md': '-> .env', 'repo/up': '-> ..', 'repo/picture.png': Buffer.from([0x89, 0]) });
  put({ [importer]: `See @${path}` });
  const { paths, warnings } = await read({ deny: denying('private') });
  expect([paths, warnings]).toEqual([[importer], [expect.stringContaining(reason)]]);
  expect(warnings[0]).toContain(`${importer} imports @${path}, which is left out.`);
});

test("the user's file may be a link, and imports from beside its target", async () => {
  put({
    '.claude/CLAUDE.md': '-> ../dotfiles/rules',
    'dotfiles/rules': 'Mine, @more.md',
    'dotfiles/more.md': 'More',
  });
  expect((await read()).texts).toEqual(['Mine, @more.md', 'More']);
});

test.each([
  ['depth', 7, (n) => `Level ${n}, @${n + 1}.md`, 1, 5, 'nest 5 deep'],
  ['count', 51, (n) => `Part ${n}`, 51, 50, '50 imports'],
  ['size', 3, (n) => `${n}`.repeat(50_000), 3, 2, '128 KB'],
])('imports are bounded in %s', async (_, count, textOf, named, taken, reason) => {
  const numbers = Array.from({ length: count }, (_, index) => index + 1);
  put(Object.fromEntries(numbers.map((n) => [`repo/${n}.md`, textOf(n)])));
  put({
    'repo/AGENTS.md': numbers
      .slice(0, named)
      .map((n) => `@${n}.md`)
      .join('\n'),
  });
  const { paths, warnings } = await read();
  expect([paths.length, warnings]).toEqual([taken, [expect.stringContaining(reason)]]);
});

test('a link is followed within the repository or to Markdown, and never to a key', async () => {
  put({ key: 'Hidden', 'common.md': 'Shared.', 'repo/.env': 'TOKEN=hush', 'repo/.rules': 'Be brief.' });
  put({ 'repo/AGENTS.md': '-> ../key', 'repo/CLAUDE.md': '-> .env' });
  put({ 'repo/web/AGENTS.md': '-> ../../common.md', 'repo/web/CLAUDE.md': '-> ../.rules' });
  const stray =
    "(This is a link to a file of secrets, or to one outside the project that isn't Markdown, so it is left out.)";
  expect((await read({ cwd: 'repo/web' })).texts).toEqual([stray, stray, 'Shared.', 'Be brief.']);
});

test.each([
  ['Latin-1', Buffer.from('Ask Müller.', 'latin1')],
  ['UTF-16', Buffer.from('\uFEFFAsk Ann.', 'utf16le')],
  ['UTF-16 with no BOM', Buffer.from('Ask Ann.', 'utf16le')],
])('a file in %s is left out, and both the model and the user are told', async (_, bytes) => {
  put({ 'repo/AGENTS.md': bytes });
  expect(await read()).toMatchObject({
    texts: [expect.stringMatching(/^\(This file is left out.*UTF-8 text\.\)$/)],
    warnings: [expect.stringMatching(/AGENTS\.md has .* must be saved as UTF-8/)],
  });
});

test('a long file is cut between characters, with a warning', async () => {
  put({ 'repo/AGENTS.md': '語'.repeat(50_000) });
  expect(await read()).toMatchObject({
    texts: [`${'語'.repeat(21_845)}\n(The file goes on: read it for the rest.)`],
    warnings: [expect.stringContaining('only the first 64 KB')],
  });
});

test("a repository's state is bounded, and reading it runs none of the repository's programs", async () => {
  expect((await read()).repository).toBeUndefined();
  git('init', '--initial-branch=trunk');
  expect((await read()).repository).toEqual({ branch: 'trunk', changes: [], changeCount: 0, commits: [] });

  put({ 'repo/a.txt': 'a', 'repo/.gitattributes': '* filter=mark' });
  git('add', '--all');
  for (let n = 1; n <= 6; n++) git('commit', '--allow-empty', `--message=Step ${n}\n\nMore`);
  for (const key of ['filter.mark.clean', 'core.fsmonitor']) git('config', key, `touch ${user}/ran; cat`);
  put({
    'repo/a.txt': 'b',
    'repo/denied': '',
    ...Object.fromEntries([...Array(25).keys()].map((n) => [`repo/new\n${n}`, ''])),
  });
  const { repository } = await read({ deny: denying('denied') });
  expect(repository).toMatchObject({
    branch: 'trunk',
    changeCount: 27,
    changes: { length: 20, 0: ' M a.txt', 1: '?? new 0' },
  });
  expect(repository.commits.map((line) => line.slice(8))).toEqual([6, 5, 4, 3, 2].map((n) => `Step ${n}`));
  expect(existsSync(join(user, 'ran'))).toBe(false);
});

test("a repository's subfolders and worktrees have one root", async () => {
  git('init');
  git('commit', '--allow-empty', '--message=First');
  git('worktree', 'add', '--detach', '../other');
  put({ 'other/web/a': '', link: '-> repo' });
  const [inWorktree, byLink] = await Promise.all([read({ cwd: 'other/web' }), read({ cwd: 'link' })]);
  expect([inWorktree.projectRoot, byLink.projectRoot]).toEqual([join(user, 'repo'), join(user, 'repo')]);
  expect(inWorktree.repository).toMatchObject({ branch: '', changes: ['?? ./'] });
});
