import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { expandCommand } from '@coppice/profile';
import { CommandKind } from '@coppice/protocol';
import { afterEach, beforeEach, expect, test } from 'vitest';
import { findCommands } from './find-commands';

let root;
beforeEach(() => void (root = mkdtempSync(join(tmpdir(), 'coppice-commands-'))));
afterEach(() => rmSync(root, { recursive: true }));

function find(files) {
  for (const [name, content] of Object.entries({ 'repo/.git': '', ...files })) {
    mkdirSync(dirname(join(root, name)), { recursive: true });
    writeFileSync(join(root, name), content);
  }
  const env = { HOME: join(root, 'user') };
  return findCommands({ cwd: join(root, 'repo/web'), profileDir: join(root, 'profile'), env });
}

test('the nearest command of a name wins, and nothing above the repository counts', async () => {
  const commands = await find({
    '.claude/commands/above.md': 'above',
    'user/.codex/prompts/review.md': 'user',
    'user/.pi/agent/skills/group/pdf/skill.md': 'user',
    'user/.pi/agent/skills/group/pdf/examples/SKILL.md': 'part of pdf',
    'profile/prompts/Review.MD': 'profile',
    'profile/prompts/notes.txt': 'no prompt',
    'repo/.claude/commands/git/Ship it.md': 'root',
    'repo/.claude/commands/test.md': 'root',
    'repo/web/.agents/skills/test/SKILL.md': 'web',
  });
  expect(commands.map(({ name, body }) => `${name}: ${body}`)).toEqual([
    'test: web',
    'git:ship-it: root',
    'review: profile',
    'pdf: user',
  ]);
});

test("a project's link may lead within the project, or to Markdown, and to nothing else", async () => {
  mkdirSync(join(root, 'repo/.claude/commands'), { recursive: true });
  for (const [name, target] of Object.entries({ a: 'repo/rules', b: 'user/notes.md', c: 'user/key' }))
    symlinkSync(join(root, target), join(root, `repo/.claude/commands/${name}.md`));
  expect(await find({ 'repo/rules': 'rules', 'user/notes.md': 'notes', 'user/key': 'secret' })).toMatchObject(
    [
      { body: 'rules' },
      { body: 'notes' },
      {
        body: '',
        description: '',
        problem: expect.stringContaining('c.md is a link to a file of secrets, or to one outside'),
      },
    ],
  );
});

test('a link that leads in a circle ends the search', async () => {
  mkdirSync(join(root, 'profile/skills'), { recursive: true });
  symlinkSync('.', join(root, 'profile/skills/again'));
  expect(await find({ 'profile/skills/a/SKILL.md': 'A' })).toMatchObject([{ name: 'a' }]);
});

test.each([
  ['plain', '---\nname: pdf\ndescription: Use when: forms\n---\nBody'],
  [
    'BOM, CRLF and blank lines',
    '\ufeff\r\n---\r\nname: pdf\r\n\r\ndescription: "Use when: forms"\r\n--- \r\n\r\nBody',
  ],
  ['bare CRs', '---\rname: pdf\rdescription: Use when: forms\r---\rBody'],
  [
    'a block',
    '---\nName: PDF # a comment\ndescription: >\n  Use when:\n  forms\nmetadata:\n  name: other\n---\nBody',
  ],
])('front matter: %s', async (_, text) => {
  expect(await find({ 'profile/skills/folder/SKILL.md': text })).toMatchObject([
    { name: 'pdf', description: 'Use when: forms', body: 'Body', isForModel: true },
  ]);
});

test.each([
  ['is empty', ' \n'],
  ['to end its front matter', '---\ndisable-model-invocation: true\nBody'],
  ['over the limit of 256 KB', 'x'.repeat(256 * 1024 + 1)],
  ['must be saved as UTF-8', Buffer.from('\ufeffText', 'utf16le')],
  ["has bytes that aren't UTF-8", Buffer.from('Ask Müller', 'latin1')],
])('a bad file has a problem: %s', async (problem, content) => {
  expect(
    await find({ 'profile/prompts/bad.md': content, 'profile/prompts/good.md': '# Good' }),
  ).toMatchObject([
    { name: 'bad', problem: expect.stringContaining(problem) },
    { name: 'good', description: 'Good', problem: '' },
  ]);
});

const prompt = { kind: CommandKind.PROMPT, name: 'p', path: '/p.md' };

test.each([
  ['Review', 'a.ts\n  b.ts', 'Review\n\na.ts\n  b.ts'],
  ['Review $ARGUMENTS, yes $@', '$1 $& "a"', 'Review $1 $& "a", yes $1 $& "a"'],
  ['$2 from $1', `"a b" it's`, "it's from a b"],
  ['Move $0 to $1 for $3', 'a b c', 'Move a to b for $3\n\nc'],
  ['$1 and $2.', 'one', 'one and .'],
  ['Only $1', 'one two\nthree', 'Only one\n\ntwo\nthree'],
  ['Second: $ARGUMENTS[1]', 'a b c', 'Second: b\n\nc'],
  ['It costs $5, $10 or $1.50', 'a b c d e', 'It costs $5, $10 or $1.50\n\na b c d e'],
])('%j with %j', (body, typed, expected) => {
  expect(expandCommand(prompt, body, typed)).toBe(expected);
});

test("a skill's message names its folder", () => {
  const skill = { kind: CommandKind.SKILL, name: 'pdf', path: '/skills/pdf/SKILL.md' };
  expect(expandCommand(skill, 'Run fill.py', 'form.pdf')).toBe(
    'Follow the skill pdf. Paths in it are relative to /skills/pdf.\n\n<skill>\nRun fill.py\n</skill>\n\nform.pdf',
  );
});

test('a skill without arguments keeps its shell snippets', () => {
  const skill = { kind: CommandKind.SKILL, name: 'ps', path: '/skills/ps/SKILL.md' };
  const snippet = `awk '{ print $1 }' "$@"`;
  expect(expandCommand(skill, `${snippet}$ARGUMENTS`, '')).toContain(`<skill>\n${snippet}\n</skill>`);
});

test('an expansion past the limit of a message is refused before it is built', () => {
  expect(() => expandCommand(prompt, '$@'.repeat(100_000), 'x'.repeat(1_000_000))).toThrow('limit of 8 MB');
});
