import { Entry, HookEvent, Session, StopReason, ToolStatus } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { presentCall, presentEntry } from './presentation';
import { sessionText } from './session-words';

const entry = ($case, value) => Entry.create({ body: { kind: { $case, [$case]: value } } });
const result = (toolName, fields = {}) =>
  presentEntry(entry('toolResult', { toolName, subject: 'a.ts', status: ToolStatus.OK, ...fields }));

test("a result is presented by its tool's kind, and a failure is never folded away", () => {
  expect(result('read')).toMatchObject({ isLookup: true, outputPath: 'a.ts', failure: '', duration: '' });
  expect(result('grep')).toMatchObject({ isLookup: true, outputPath: '' });
  expect(result('read', { status: ToolStatus.ERROR, durationMs: 1500 })).toMatchObject({
    isLookup: false,
    failure: 'failed',
    duration: '1.5 s',
  });
  for (const name of ['mcp__files__read', 'constructor'])
    expect(result(name)).toMatchObject({ isLookup: false, call: { kind: 'other' } });
});

test("only Coppice's own remarks lose their advice, and never a file's or a command's text", () => {
  const shown = (toolName, text, status = ToolStatus.OK) => result(toolName, { text, status }).output;
  const page = '1\tToo big. Use bash.\n[There is more. Continue with offset=2.]';
  expect(shown('read', page)).toBe('1\tToo big. Use bash.\n[There is more.]');
  expect(shown('edit', 'Too big. Use bash.\nToo big. Use bash.', ToolStatus.ERROR)).toBe(
    'Too big.\nToo big. Use bash.',
  );
  for (const name of ['bash', 'mcp__a__b'])
    expect(shown(name, 'No fish. Use bash.', ToolStatus.ERROR)).toBe('No fish. Use bash.');
  expect(presentEntry(entry('note', { source: 'loop', text: 'You have made…' }))).toEqual({
    type: 'notice',
    text: expect.stringMatching(/^The agent keeps/),
  });
});

test('a command is its own title, and any other call begins with its name', () => {
  const titleOf = (name, values) => presentCall({ name, arguments: JSON.stringify(values) }).title;
  expect([titleOf('bash', { command: 'ls' }), titleOf('bash', {}), titleOf('read', { path: 'a' })]).toEqual([
    'ls',
    'bash',
    'read a',
  ]);
});

test("a waking's text is a prompt once a person has sent it", () => {
  const { body } = entry('userMessage', { text: 'You woke at noon.', waking: true });
  expect(presentEntry(Entry.create({ body }))).toEqual({ type: 'notice', text: 'Woke at noon.' });
  expect(presentEntry(Entry.create({ body: { ...body, author: 'owner' } })).type).toBe('prompt');
});

test('a stop is told once', () => {
  const [stopped, finished] = [StopReason.STOPPED, StopReason.TOOL_CALLS].map((stopReason) =>
    entry('assistantMessage', { stopReason }),
  );
  const stop = entry('runCutShort', { byUser: true });
  expect(presentEntry(stopped)).toMatchObject({ ending: { text: 'Stopped.' } });
  expect(presentEntry(stop, stopped)).toEqual({ type: 'hidden' });
  expect(presentEntry(stop, finished)).toEqual({ type: 'stop', text: 'Stopped.' });
  expect(presentEntry(entry('runCutShort', {}), stopped)).toEqual({ type: 'stop', text: 'Abandoned.' });
});

test("a shell note's first line is its title", () => {
  const note = (source) => presentEntry(entry('note', { source, text: '$ ls\na\nb', outsideContext: true }));
  expect(note('shell')).toMatchObject({
    title: '$ ls',
    text: 'a\nb',
    preview: '$ ls · a b',
    remark: '(not for the model)',
  });
  expect(note('hook')).toMatchObject({ title: 'Context (hook):', text: '$ ls\na\nb', isCommand: false });
});

test('a session is told with its settings, counts and cost', () => {
  const session = Session.create({
    id: 's',
    cwd: '/p',
    selection: { model: 'demo', tools: { names: [] } },
    counts: { userMessages: 1, toolCalls: 2 },
    usage: { costUsd: 1.5 },
  });
  expect(sessionText(session)).toBe(
    'Session s, in /p. Model: demo. Tools: none. So far: 1 message, 2 tool calls, $1.50.',
  );
});

test("people are named, but the owner only in someone else's session", () => {
  const shown = (author, createdBy, $case, value) =>
    presentEntry(Entry.create({ body: { author, kind: { $case, [$case]: value } } }), undefined, {
      createdBy,
    });
  const authorOf = (author, createdBy) => shown(author, createdBy, 'userMessage', { text: 'Hi' }).author;
  expect([authorOf('owner', 'owner'), authorOf('owner', ''), authorOf(undefined, 'ann')]).toEqual([
    '',
    '',
    '',
  ]);
  expect([authorOf('owner', 'ann'), authorOf('ann', 'ann'), authorOf('ann', '')]).toEqual([
    'owner',
    'ann',
    'ann',
  ]);
  expect(shown('ann', 'ann', 'directoryChange', { to: '/p', fromHost: 'laptop' }).text).toBe(
    'Moved to /p on server. (by ann)',
  );
  expect(shown('ann', 'bob', 'note', { source: 'worktree', text: 'Landed.' }).text).toBe('Landed. (by ann)');
  expect(shown('ann', 'bob', 'note', { source: 'shell', text: '$ ls', outsideContext: true }).remark).toBe(
    '(by ann, not for the model)',
  );
});

test('a call that a hook changed is shown with what it now has, whichever tool it calls', () => {
  const changed = '{"items":[{"text":"Test","status":"pending"}]}';
  const hookRun = { event: HookEvent.PRE_TOOL_USE, verdicts: [{ arguments: changed }] };
  expect(presentEntry(Entry.create({ body: { kind: { $case: 'hookRun', hookRun } } }))).toEqual({
    type: 'notice',
    text: `A PreToolUse hook changed the call's arguments to ${changed}`,
  });
});
