import { readdirSync, readFileSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { parseCommandLine } from './parse';

const parse = (...argv) => parseCommandLine(argv);

describe('a prompt with no command', () => {
  test.each(['why does it fail?', 'why?', '修复构建', '-'])('%s is sent', (prompt) => {
    expect(parse(prompt, '--model', 'demo')).toMatchObject({ kind: 'command', followsRun: true });
  });

  test.each([
    [['sesion', 'list'], "Did you mean 'session'?"],
    [['status'], "'gateway status'"],
    [['Chat', 'fix the build'], "Did you mean 'chat'?"],
    [['fix', 'the', 'build'], 'coppice chat "fix …"'],
  ])('%j is taken for a mistyped command', (argv, advice) => {
    expect(parse(...argv)).toMatchObject({ kind: 'mistake', message: expect.stringContaining(advice) });
  });

  test.each(['--continue yes', '--resume ab continue', '--fork ab try again', '-s ab ok'])(
    '%s is sent, since it names a session',
    (line) => {
      expect(parse(...line.split(' '))).toMatchObject({ kind: 'command', followsRun: true });
    },
  );

  test('with no prompt either, the terminal UI opens', () => {
    expect(parse()).toMatchObject({ kind: 'command' });
    expect(parse('--help')).toMatchObject({ kind: 'help', text: expect.stringContaining('serve <name>') });
  });
});

test.each([
  [['--json', '--profile', 'work', 'session', 'show', 'ab']],
  [['session', '--json', '--profile=work', 'show', 'ab']],
  [['session', 'show', 'ab', '--profile', 'work', '--json']],
  [['--profile', 'other', 'session', 'queue', 'ab', 'list', '--json', '--profile', 'work']],
  [['a prompt', '--json', '--profile', 'work']],
])('--json and --profile work anywhere: %j', (argv) => {
  expect(parse(...argv)).toMatchObject({ kind: 'command', format: 'json', profile: 'work' });
});

test('--json is text where it is a value, or follows --', () => {
  expect(parse('chat', '--', '--json')).toMatchObject({ kind: 'command', format: 'text' });
  expect(parse('chat', '--submission-id', '--json', 'hi')).toMatchObject({ kind: 'command', format: 'text' });
});

test("approve's --session is not chat's", () => {
  expect(parse('session', 'approve', '--session', 'ab')).toMatchObject({ kind: 'command', followsRun: true });
});

test.each([
  ['chat --timeout 0 hi', 'above 0'],
  ['chat --timeout 1e99 hi', 'above 0'],
  ['chat --max-steps 1.5 hi', 'whole number'],
  ['chat --approval sometimes hi', 'ask, ask-command, auto or sandbox'],
  ['chat --effort max hi', 'xhigh or default'],
  ['chat --session= hi', "can't be empty"],
  ['chat --tools=, hi', 'Name tools'],
  ['chat --session ab --cwd . hi', 'cannot be used with'],
  ['chat --no-wait --abort-on-exit hi', 'cannot be used with'],
  ['--json chat --stream-json hi', 'cannot be used with'],
  ['--model demo session list', 'only --profile, --local and --json go before a command'],
  ['session approve ab --session --always', 'cannot be used with'],
  ['session list --profile ../up', 'lowercase letters'],
  ['session lsit', 'Did you mean list?'],
  ['session show', "missing required argument 'id'"],
  ['login openai sk-secret', 'too many arguments'],
])('%s is a mistake', (line, message) => {
  const parsed = parse(...line.split(' '));
  expect(parsed).toMatchObject({ kind: 'mistake', message: expect.stringContaining(message) });
  expect(parsed.message).not.toContain('sk-secret');
});

test('a mistake keeps the format and the keys that a script expects', () => {
  expect(parse('chat', '--nope', '--json')).toMatchObject({
    kind: 'mistake',
    format: 'json',
    followsRun: true,
  });
  expect(parse('session', 'list', '--nope', '--json')).toMatchObject({ format: 'json', followsRun: false });
});

test("every command in the manual's examples parses", () => {
  const root = new URL('../../../../', import.meta.url);
  const pages = readdirSync(new URL('docs', root), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`);
  const examples = ['README.md', ...pages]
    .flatMap((page) => readFileSync(new URL(page, root), 'utf8').match(/^```(sh|console)\n.*?^```$/gms) ?? [])
    .join('\n')
    .replaceAll('\\\n', '');
  // Each runs up to a comment, a pipe or a redirection. The server parses `host connect` itself.
  const lines = examples.match(/(?<=(^|\$ |\$\(|&& |\| )coppice )(?!host connect)("[^"]*"|[^#|>&)\n"])*/gm);
  const wordsOf = (line) =>
    [...line.matchAll(/(["'])(.*?)\1|\S+/g)].map(([word, , quoted]) => quoted ?? word);

  expect(lines.length).toBeGreaterThan(100);
  expect(lines.filter((line) => parse(...wordsOf(line)).kind === 'mistake')).toEqual([]);
});
