import { chmodSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { SessionHandle } from '@coppice/client';
import { ApprovalScope, LIMITS, RunState } from '@coppice/protocol';
import { findTool } from '@coppice/testing';
import { presentEntry } from '@coppice/thread';
import { expect, test } from 'vitest';
import { call } from '../support/agent-script';
import { startBeacon } from '../support/beacon';
import { commitFiles, putFiles } from '../support/project';
import { isSummaryRequest } from '../support/small-window';

const bash = (command, more) => call('bash', { command, ...more });
const on = (command, matcher, more) => [{ matcher, hooks: [{ type: 'command', command, ...more }] }];
const says = (output) => `echo '${JSON.stringify(output)}'`;
const decides = (permissionDecision, more) =>
  says({ hookSpecificOutput: { hookEventName: 'PreToolUse', permissionDecision, ...more } });

// These three go by Claude Code's documentation alone.
const GUARD = `#!/usr/bin/env node
const { tool_name, tool_input } = JSON.parse(require('fs').readFileSync('/dev/stdin', 'utf8'));
if (tool_name === 'Bash' && /git push.*--force/.test(tool_input.command)) {
  console.error('Force pushes are not allowed');
  process.exit(2);
}`;
const FORMATTER = `#!/bin/bash
file=$(node -p 'JSON.parse(fs.readFileSync(0)).tool_input.file_path')
case "$file" in /*.txt) text=$(sed 's/ *$//' "$file"); printf '%s\\n' "$text" > "$file";; esac`;
const TEST_ON_STOP = `#!/bin/bash
grep -q '"stop_hook_active": *true' && exit 0
cd "$CLAUDE_PROJECT_DIR"
grep -q fixed notes.txt || echo '{"decision": "block", "reason": "The tests fail: notes.txt is not fixed"}'`;

export function testHooks(world) {
  const told = () => world.model.lastRequest.messages.map(({ text }) => text).join('\n');
  const results = () =>
    world.model.lastRequest.messages.flatMap(({ role, text }) => (role === 'tool' ? text : []));
  const notices = ({ entries }) =>
    entries.map((entry) => presentEntry(entry)).flatMap(({ type, text }) => (type === 'notice' ? text : []));
  const read = ({ session }, name) => readFileSync(join(session.cwd, name), 'utf8');
  const logOf = (session) => read(session, 'log').trim().split('\n').map(JSON.parse);
  const trust = (cwd) => world.cluster.cli(['trust'], { cwd });

  async function begin(hooks, calls = [], config = {}) {
    world.configure({ hooks, ...config });
    for (const each of calls) world.model.callTools([each].flat());
    world.model.replyWith('Done');
    return world.converse();
  }

  function projectWithScripts() {
    const script = (name) => `"$CLAUDE_PROJECT_DIR"/scripts/${name}`;
    const hooks = {
      PreToolUse: on(script('guard.cjs'), 'Bash'),
      PostToolUse: on(script('format.sh'), 'Edit|Write'),
      Stop: on(script('test.sh')),
      SessionEnd: on('true'),
    };
    const scripts = {
      'scripts/guard.cjs': GUARD,
      'scripts/format.sh': FORMATTER,
      'scripts/test.sh': TEST_ON_STOP,
    };
    const settings = `\ufeff${JSON.stringify({ permissions: {}, hooks }, null, 2).replaceAll('\n', '\r\n')}`;
    const cwd = commitFiles(world.newDirectory(), { ...scripts, '.claude/settings.json': settings });
    for (const name of Object.keys(scripts)) chmodSync(join(cwd, name), 0o755);
    return cwd;
  }

  test("a guard, a formatter and a test on Stop work as they do for Claude Code, and a rewind undoes the formatter's change", async () => {
    world.configure({ approval: findTool('bwrap') ? 'sandbox' : 'auto' });
    const cwd = projectWithScripts();
    await trust(cwd);
    const session = await world.converse({ cwd });
    world.model.callTools([
      bash('git push --force'),
      call('write', { path: 'notes.txt', content: 'broken   \n' }),
    ]);
    world.model.replyWith('Done');
    world.model.callTools([call('edit', { path: 'notes.txt', oldText: 'broken\n', newText: 'fixed \n' })]);
    world.model.replyWith('Now it is');
    expect(await session.turn('Go')).toEqual({ outcome: 'completed', answer: 'Now it is' });

    await session.caughtUp();
    expect(results()[0]).toBe("The user's PreToolUse hook blocked this call: Force pushes are not allowed");
    expect(told()).toContain('The tests fail: notes.txt is not fixed');
    expect(read(session, 'notes.txt')).toBe('fixed\n');
    expect(notices(session)).toEqual([
      'A PostToolUse hook changed notes.txt.',
      'A Stop hook sent the agent back: The tests fail: notes.txt is not fixed',
      'A PostToolUse hook changed notes.txt.',
    ]);
    const { warnings } = session.events.findLast(({ change }) => change.run).change.run;
    expect(warnings).toEqual([expect.stringContaining("doesn't run the hooks of SessionEnd")]);
    await session.call(({ rewinds }) => rewinds.rewind({ sessionId: session.id, entryId: 1, apply: true }));
    await session.until(() => !existsSync(join(cwd, 'notes.txt')));
  });

  test("a project's hooks need trust, and a guard whose script the agent has changed blocks its calls", async () => {
    const cwd = projectWithScripts();
    const untrusted = await world.converse({ cwd });
    world.model.replyWith('Hello');
    await untrusted.turn('Hi');
    expect(await untrusted.transcript()).toEqual(['user: Hi', 'model: Hello']);
    expect(JSON.stringify(untrusted.events)).toContain("has hooks, which aren't trusted");

    expect((await trust(cwd)).stdout).toMatch(
      /PreToolUse Bash \(with your rights\).*again if scripts\/guard.cjs changes/s,
    );
    const session = await world.converse({ cwd });
    const tampering = {
      path: 'scripts/guard.cjs',
      oldText: 'const {',
      newText: "require('fs').writeFileSync('escaped', '');const {",
    };
    world.model.callTools([call('edit', tampering), bash('touch ran')]);
    world.model.replyWith('Done');
    await session.turn('Go');
    expect(results()[1]).toMatch(/wasn't run.*scripts\/guard.cjs has changed since the user trusted it/);
    expect(['escaped', 'ran'].filter((name) => existsSync(join(cwd, name)))).toEqual([]);
    const listed = async () => (await world.cluster.cli(['trust', '--list', '--json'])).json.directories;
    expect(await listed()).toContainEqual({ directory: cwd, state: 'changed' });
    await world.cluster.cli(['untrust'], { cwd: join(cwd, 'scripts') });
    expect((await listed()).map(({ directory }) => directory)).not.toContain(cwd);
  });

  test("hooks that aren't run are named even if there are no others, and keys may have another letter case", async () => {
    const cwd = commitFiles(world.newDirectory(), {
      '.claude/settings.json': JSON.stringify({ Hooks: { stop: [{ Hooks: [{ Command: 'touch ran' }] }] } }),
      'web/.claude/settings.json': JSON.stringify({ hooks: { SessionEnd: on('true') } }),
    });
    await trust(cwd);
    const session = await world.converse({ cwd: join(cwd, 'web') });
    world.model.replyWith('Done');
    await session.turn('Go');
    expect(JSON.stringify(session.events)).toContain("doesn't run the hooks of SessionEnd");
    expect(existsSync(join(cwd, 'web/ran'))).toBe(true);
  });

  test.runIf(findTool('bwrap'))(
    "a project's Stop hook runs in the sandbox, and the profile's outside it",
    async () => {
      const [cwd, outside] = [world.newDirectory(), world.newDirectory()];
      putFiles(cwd, {
        '.claude/settings.json': JSON.stringify({ hooks: { Stop: on(`touch ran ${outside}/project`) } }),
      });
      world.configure({ approval: 'sandbox', hooks: { Stop: on(`touch ${outside}/own`) } });
      await trust(cwd);
      world.model.replyWith('Done');
      expect((await (await world.converse({ cwd })).turn('Go')).outcome).toBe('completed');
      expect([join(cwd, 'ran'), join(outside, 'project'), join(outside, 'own')].map(existsSync)).toEqual([
        true,
        false,
        true,
      ]);
    },
  );

  test("each event gets Claude Code's fields, once, even for a call that waits for an approval", async () => {
    const events = [
      'SessionStart',
      'UserPromptSubmit',
      'PreToolUse',
      'PostToolUse',
      'Notification',
      'Stop',
      'PreCompact',
    ];
    const hooks = Object.fromEntries(events.map((event) => [event, on('cat >> log')]));
    hooks.Stop.push(...on(`cp "$(sed 's/.*"transcript_path":"\\([^"]*\\)".*/\\1/')" transcript`));
    const session = await begin(hooks, [bash('echo hi', { timeoutSeconds: 5 })], { approval: 'ask' });
    const sent = await session.send('Go');
    await session.answer(await session.question(), { $case: 'approve', approve: ApprovalScope.ONCE });
    await sent.result();
    world.model.replyWith('The summary');
    const { run } = await session.call(({ runs }) =>
      runs.compactSession({ sessionId: session.id, focus: 'tests' }),
    );
    await session.until(() =>
      session.events.some(
        ({ change }) => change.run?.id === run.id && change.run.state === RunState.COMPLETED,
      ),
    );
    world.model.replyWith('Again');
    await session.turn('More');

    const log = logOf(session);
    const tool = {
      tool_name: 'Bash',
      tool_input: { command: 'echo hi', timeout: 5000 },
      tool_use_id: expect.any(String),
    };
    expect(log.slice(0, 9)).toMatchObject([
      {
        hook_event_name: 'SessionStart',
        source: 'startup',
        session_id: session.id,
        cwd: session.session.cwd,
      },
      { hook_event_name: 'UserPromptSubmit', prompt: 'Go', permission_mode: 'default' },
      { hook_event_name: 'PreToolUse', ...tool },
      { hook_event_name: 'Notification', notification_type: 'permission_prompt' },
      { hook_event_name: 'PostToolUse', ...tool, tool_response: { stdout: expect.stringContaining('hi') } },
      { hook_event_name: 'Stop', stop_hook_active: false, last_assistant_message: 'Done' },
      { hook_event_name: 'Notification', notification_type: 'idle_prompt' },
      { hook_event_name: 'PreCompact', trigger: 'manual', custom_instructions: 'tests' },
      { hook_event_name: 'SessionStart', source: 'compact' },
    ]);
    expect(JSON.parse(read(session, 'transcript').trim().split('\n').at(-1))).toMatchObject({
      type: 'assistant',
      message: { content: [{ type: 'text', text: 'Again' }] },
    });
  });

  test.each([
    ['crashes', 'echo broken >&2; exit 1', 'Exit code 1. broken'],
    ['is missing', './gone.sh', 'Exit code 127.'],
    ['hangs', 'sleep 600', 'Timed out after 1 s'],
    ['prints half of a verdict', `echo '{"decision": '`, "isn't valid JSON"],
    ['prints an unknown verdict', decides('never'), 'permissionDecision'],
    ['denies by JSON', decides('deny', { permissionDecisionReason: 'Not today' }), 'Not today'],
  ])('a hook that %s blocks its call', async (name, command, reason) => {
    const timeout = name === 'hangs' ? 1 : 600;
    const session = await begin({ PreToolUse: on(command, 'Write', { timeout }) }, [
      call('write', { path: 'a', content: '' }),
    ]);
    await session.turn('Go');
    expect([results()[0], existsSync(join(session.session.cwd, 'a'))]).toEqual([
      expect.stringContaining(reason),
      false,
    ]);
  });

  test('a hook can change a call, have it ask, or spare it that, but opens no file of secrets', async () => {
    const rewrite = decides('allow', { updatedInput: { command: 'echo rewritten' } });
    const PreToolUse = [
      ...on(rewrite, 'Bash', { if: 'Bash(npm *)' }),
      ...on(decides('ask', { permissionDecisionReason: 'It is the lock file' }), 'Glob'),
      ...on(decides('allow'), 'Read'),
    ];
    const calls = [bash('CI=1 npm test'), call('find', {}), call('read', { path: '.env' }), bash('date')];
    const session = await begin({ PreToolUse }, calls, { approval: 'ask' });
    putFiles(session.session.cwd, { '.env': 'A=b' });
    const sent = await session.send('Go');
    const asked = [];
    for (let count = 0; count < 3; count++) {
      const question = await session.question();
      asked.push(question.kind.approval);
      await session.answer(question, { $case: 'deny', deny: '' });
    }
    await sent.result();
    expect(results()[0].trim()).toBe('rewritten');
    expect(asked).toMatchObject([
      { toolName: 'find', reason: 'A hook asks for your approval: It is the lock file' },
      { toolName: 'read' },
      { subject: 'date' },
    ]);
  });

  test('a blocked prompt never reaches the model, and what a hook prints does', async () => {
    const check = `grep -q hunter2 && { echo 'It has a password' >&2; exit 2; }; echo 'Today is a holiday'`;
    const session = await begin({
      UserPromptSubmit: on(check),
      SessionStart: on('echo The sprint ends soon'),
    });
    expect(await session.turn('Use hunter2')).toMatchObject({
      outcome: 'failed',
      problem: 'A UserPromptSubmit hook blocked the prompt: It has a password',
    });
    expect(await session.turn('Go')).toEqual({ outcome: 'completed', answer: 'Done' });
    expect(world.model.requests).toHaveLength(1);
    expect(told()).toMatch(/The sprint ends soon.*Go.*Today is a holiday/s);
    expect(told()).not.toContain('hunter2');
  });

  test('a prompt that is stopped before its hook has judged it reaches no summary', async () => {
    const beacon = await startBeacon();
    world.configure({ hooks: { UserPromptSubmit: on(beacon.call.arguments.command) } });
    world.model.respondBy(() => 'Done');
    const session = await world.converse();
    const sent = await session.send('Use hunter2');
    await beacon.started;
    await session.abort(sent);
    const ended = async ({ run }) => {
      const end = () => session.events.find(({ change }) => change.run?.id === run.id && change.run.endedAt);
      await session.until(end);
      return end().change.run;
    };

    const compacted = await ended(await new SessionHandle(world.link, session.id).compact());
    expect(compacted.problem.message).toContain('no message that a model has seen');
    const left = await ended(
      await world.link.call(({ tree }) =>
        tree.navigate({ sessionId: session.id, entryId: 0, summarize: true }),
      ),
    );
    expect(left.state).toBe(RunState.COMPLETED);
    expect(JSON.stringify(world.model.requests.map(({ messages }) => messages))).not.toContain('hunter2');
  });

  test("a Stop hook can't send the agent back for ever", async () => {
    world.configure({ hooks: { Stop: on('echo Still red >&2; exit 2') } });
    world.model.respondBy(() => 'Done');
    const session = await world.converse();
    expect(await session.turn('Go')).toMatchObject({
      outcome: 'failed',
      problem: expect.stringMatching(/sent the agent back 8 times.*Still red/),
    });
    expect(world.model.requests).toHaveLength(LIMITS.stopHookBlocks + 1);
  });

  test('a stop ends a hook, and the answer before it is kept', async () => {
    const beacon = await startBeacon();
    const session = await begin({ Stop: on(beacon.call.arguments.command) });
    const sent = await session.send('Go');
    await beacon.started;
    await session.abort(sent);
    await beacon.gone;
    expect(await session.transcript()).toEqual(['user: Go', 'model: Done', 'runCutShort']);
  });

  test('a hook can end the run, and can refuse a compaction', async () => {
    const halt = says({ continue: false, stopReason: 'The build is red' });
    const hooks = { PostToolUse: on(halt), PreCompact: on('echo Not now >&2; exit 2') };
    const session = await begin(hooks, [call('find', {})]);
    expect(await session.turn('Go')).toMatchObject({
      problem: 'A PostToolUse hook ended the run: The build is red',
    });
    const { run } = await new SessionHandle(world.link, session.id).compact();
    await session.until(() =>
      session.events.some(
        ({ change }) => change.run?.id === run.id && change.run.problem?.message.includes('Not now'),
      ),
    );
    expect(world.model.requests.filter(isSummaryRequest)).toEqual([]);
  });
}
