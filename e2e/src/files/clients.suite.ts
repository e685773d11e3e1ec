import { execFileSync } from 'node:child_process';
import { expect, onTestFinished, test } from 'vitest';
import { call } from '../support/agent-script';
import { Editor } from '../support/editor';
import { commitFiles, filesIn, putFiles } from '../support/project';
import { KEY } from '../support/tui';
import { useTui } from '../support/use-tui';

const bash = (command) => call('bash', { command });

/** Diffs, review, landing and attempts, on the command line and in the terminal UI. */
export function testClients(world) {
  const openTui = useTui(world);
  const repository = (files = { a: 'old\n' }) => commitFiles(world.newDirectory(), files);
  const cli = (cwd, ...args) => world.cluster.cli(args, { cwd });
  const json = async (cwd, ...args) => (await cli(cwd, ...args, '--json')).json;

  /** A prompt of `$ COMMAND` runs that. Each `Try` writes the next number. */
  function obey() {
    let tries = 0;
    world.model.respondBy(({ prompt, messages }) => {
      if (prompt.startsWith('Review these')) return '1. It is wrong.';
      const command =
        prompt === 'Try' ? () => `echo ${++tries} > a` : prompt.startsWith('$ ') && (() => prompt.slice(2));
      return command && messages.at(-1).role === 'user' ? { toolCalls: [bash(command())] } : 'Done';
    });
  }

  test('a piped diff applies, one file can be put back, and a reviewer gets no conversation', async () => {
    obey();
    const files = { a: 'moved\n', crlf: 'one\r\ntwo\r\n', gone: 'x\n' };
    const [cwd, copy] = [repository(files), repository(files)];
    const { sessionId: id } = await json(
      cwd,
      'chat',
      '$ mv a b; sed -i s/two/2/ crlf; rm gone; echo y > new',
    );
    const patch = await cli(cwd, 'session', 'diff', id);
    execFileSync('git', ['apply'], { cwd: copy, input: patch.stdout });
    expect([filesIn(copy), patch.stderr]).toEqual([filesIn(cwd), '']);

    const hostile = await cli(
      cwd,
      'chat',
      '-s',
      id,
      String.raw`$ printf '\033[2J\n' > "$(printf 'x\033]0;\ny')"`,
    );
    const last = await cli(cwd, 'session', 'diff', id, '--turn', 'last');
    const stat = await cli(cwd, 'session', 'diff', id, '--turn', 'last', '--stat');
    expect(hostile.stderr + last.stdout + stat.stdout).not.toContain('\x1b');
    expect([stat.stdout, last.stderr]).toEqual([
      'new      x\\u001b]0;\\ny  +1 −0\n',
      expect.stringContaining("won't apply"),
    ]);

    await cli(cwd, 'session', 'rewind', id, 'start', '--file', './gone', '--apply');
    expect(filesIn(cwd)).toMatchObject({ gone: 'x\n', new: 'y\n' });
    expect((await cli(cwd, 'session', 'review', id)).stdout).toBe('1. It is wrong.\n');
    expect(world.model.lastRequest.messages.map(({ text }) => text)).toEqual([
      expect.stringMatching(/<task>\n\$ mv a b[^]*renamed a → b[^]*\+2/),
    ]);
  });

  test('a piped diff names each file that applying it would not reproduce', async () => {
    obey();
    const cwd = repository();
    const script = String.raw`chmod 755 a; printf '\0' > binary; touch empty; printf '\351\n' > latin; ln -s a link; seq 60000 > long; echo x | tee plain > run; chmod 755 run`;
    const { sessionId: id } = await json(cwd, 'chat', `$ ${script}`);
    expect((await cli(cwd, 'session', 'diff', id)).stderr.trimEnd().split('\n')).toEqual([
      "Applying this patch won't reproduce these changes:",
      '  a: mode 644 → 755',
      '  binary: binary',
      '  empty: empty file',
      '  latin: not UTF-8',
      '  link: symlink',
      '  long: its diff is cut short',
      '  run: executable',
    ]);
  });

  test('attempts end with their checks, and a conflict in landing one is resolved by its agent', async () => {
    obey();
    const cwd = repository();
    const tried = await cli(cwd, 'chat', 'Try', '--attempts', '2', '--check', 'grep 2 a', '--json');
    const rows = tried.json.attempts.map(
      ({ outcome, checkPassed, filesChanged }) => `${outcome} ${checkPassed} ${filesChanged}`,
    );
    expect([tried.exitCode, rows.sort()]).toEqual([0, ['completed false 1', 'completed true 1']]);
    const { sessionId: id } = tried.json.attempts.find(({ checkPassed }) => checkPassed);
    expect((await cli(cwd, 'session', 'wait', id)).stdout).toMatch(
      /\n\w{8} +completed +\S+ +passed +1 +\+1 −1 .* coppice\/try-/,
    );
    expect(await json(cwd, 'session', 'show', id)).toMatchObject({
      ...{ host: 'server', project: cwd, filesChanged: 1 },
      worktree: { branch: expect.stringMatching(/^coppice\//) },
    });

    putFiles(cwd, { a: 'mine\n' });
    expect(await cli(cwd, 'session', 'land', id, '--apply')).toMatchObject({
      exitCode: 1,
      stderr: expect.stringMatching(/nothing was changed: a\.\n.*--resolve/),
    });
    world.model.respondBy(({ messages }) =>
      messages.at(-1).role === 'user' ? { toolCalls: [bash('echo mine 2 > a')] } : 'Done',
    );
    expect(await json(cwd, 'session', 'land', id, '--resolve')).toMatchObject({
      conflicts: ['a'],
      outcome: 'completed',
    });
    const [resolved] = (await json(cwd, 'session', 'diff', id)).files;
    expect(resolved.diff.match(/^[-+](?![-+]).*/gm)).toEqual(['-old', '+2', '-2', '-mine', '+mine 2']);
    expect(await json(cwd, 'session', 'land', id, '--apply')).toMatchObject({
      apply: true,
      files: [{ path: 'a' }],
      conflicts: [],
    });
    expect(filesIn(cwd)).toEqual({ a: 'mine 2\n' });
    expect((await json(cwd, 'session', 'discard', id)).worktree).toMatchObject({
      landed: true,
      discarded: true,
    });
  });

  test("an attempt's question ends the wait, and says how to answer", async () => {
    obey();
    const asked = await cli(repository(), 'chat', 'Try', '--attempts', '1', '--approval', 'ask');
    expect([asked.exitCode, asked.stdout]).toEqual([3, expect.stringContaining('needs you')]);
    expect(asked.stderr).toMatch(/echo 1 > a[^]*coppice session approve/);
  });

  test.each([
    ['--check true', '--check needs --attempts'],
    ['--worktree --continue', '--fork ID --worktree'],
    ['--attempts 2 --steer', "--steer doesn't go with attempts"],
    ['--attempts 1 -m a/b -m c/d', 'at least --attempts 2'],
  ])('chat %s is refused', async (flags, advice) => {
    const { exitCode, stderr } = await cli(undefined, 'chat', 'Try', ...flags.split(' '));
    expect([exitCode, stderr]).toEqual([2, expect.stringContaining(advice)]);
  });

  test("an editor opens a worktree's session in its project, and reviews and lands it in text", async () => {
    obey();
    const cwd = repository();
    const { sessionId } = await json(cwd, 'chat', 'Try', '--branch', 'fix');
    const editor = new Editor(world.cluster);
    onTestFinished(async () => void (await editor.hangUp()));
    await editor.agent.request('initialize', { protocolVersion: 1 });
    await editor.agent.request('session/load', { sessionId, cwd, mcpServers: [] });
    for (const command of ['/diff last', '/review', '/land', '/land apply'])
      await editor.prompt(sessionId, command);
    expect(editor.thread(sessionId).join('\n')).toMatch(
      /```diff[^]*> \+1[^]*It is wrong[^]*This would land[^]*Landed 1 file/,
    );
    expect(filesIn(cwd)).toEqual({ a: '1\n' });
  });

  test('the terminal UI compares attempts, sends a comment to one, and lands it', async () => {
    obey();
    const cwd = repository();
    const tui = await openTui('', { cwd });
    tui.submit('/attempts 1 --check "grep 1 a" Try');
    await tui.shows(/completed .* passed +1 +\+1 −1/);
    tui.type('d');
    await tui.shows('Changes · 1 file');
    tui.type(KEY.enter);
    await tui.shows('❯ 1 - old');
    tui.type(KEY.down, KEY.enter);
    await tui.shows('Comment on a:1');
    tui.submit('Why one?');
    await tui.shows('┃ Why one?');
    tui.type('s');
    await tui.shows('Sent to');
    const [{ sessionId }] = (await json(cwd, 'session', 'list', '--cwd', '.')).sessions;
    await cli(cwd, 'session', 'wait', sessionId);
    expect(world.model.lastRequest.prompt).toContain('a:1\n> 1\nWhy one?');
    tui.type('l');
    await tui.shows('This would land 1 file');
    tui.type(KEY.enter);
    await tui.shows('Landed 1 file');
    expect(filesIn(cwd)).toEqual({ a: '1\n' });
  });
}
