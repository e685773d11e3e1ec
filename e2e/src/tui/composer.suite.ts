import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { KEY } from '../support/tui';

export function testComposer({ world, openTui, open, api, prompts, echo }) {
  test('a prediction is dim, is never sent by Enter, and is taken by Tab or dismissed by typing', async () => {
    world.configure({ composer: { predictions: { mode: 'custom' } } });
    const isPrediction = ({ instructions }) => instructions.startsWith('You predict');
    world.model.respondBy((request) =>
      isPrediction(request) ? '{"suggestion":"run the tests and commit the change"}' : `re ${request.prompt}`,
    );
    const { session, tui } = await open();
    tui.submit('fix it');
    await tui.composerHolds('run the tests and commit the change · tab to accept');
    expect(tui.output).toContain('\x1b[2mrun the tests');
    tui.resize(40, 20);
    await tui.composerHolds('run the tests and comm… · tab to accept');
    tui.type(KEY.enter, KEY.tab, ', please');
    await tui.shows('please');
    expect(await session.transcript()).not.toContainEqual(expect.stringContaining('run the tests'));

    tui.type(KEY.enter);
    await tui.shows('tab to accept');
    expect(await session.transcript()).toContain('user: run the tests and commit the change, please');
    tui.type('x');
    await tui.composerHolds('x');
    tui.type(KEY.backspace, KEY.tab);
    await tui.composerHolds('');
  });

  test('pastes, new lines, completion, attachments and history reach the model as they were given', async () => {
    const cwd = world.newDirectory();
    writeFileSync(join(cwd, 'notes 1.txt'), 'attached words');
    const stored = async () => (await api().sessions.listSessions({ cwd })).sessions;
    const tui = await openTui('', { cwd });
    tui.submit('/nonsense');
    await tui.shows('There is no /nonsense');
    await tui.composerHolds('/nonsense');
    expect(await stored()).toEqual([]);

    world.model.respondBy(() => `Reply ${world.model.requests.length}.`);
    const pasted = `all:\n${'\techo $& 日本語\n'.repeat(20)}end`;
    tui.type(KEY.ctrl('u'), 'see @not');
    await tui.shows('→ notes 1.txt');
    tui.type(KEY.tab, KEY.ctrl('j'), KEY.paste(pasted.replaceAll('\n', '\r\n')));
    await tui.shows('[paste #1 +22 lines]');
    tui.type(KEY.enter);
    await tui.shows('Reply 1.');
    expect(prompts()).toEqual([`see @notes\\ 1.txt \n${pasted}`]);

    tui.submit('/attach notes 1.txt');
    tui.submit('read this');
    await tui.shows('Reply 2.');
    expect(world.model.lastRequest.prompt).toMatch(/read this[^]*attached words|attached words[^]*read this/);
    tui.type(KEY.ctrl('d'));
    const [{ id }] = await stored();
    expect(await tui.ended).toEqual({
      exitCode: 0,
      screen: expect.stringMatching(`coppice --resume ${id}$`),
    });

    const again = await openTui('--continue --model fake/thinker', { cwd });
    await again.shows(/Reply 2\.[^]*fake\/thinker/);
    again.type(KEY.up);
    await again.composerHolds('read this');
  });

  test('Ctrl+G edits the draft, Ctrl+R finds it again, and Esc Esc opens the tree', async () => {
    const { session, tui } = await open({ env: { VISUAL: 'sed -i s/rough/fine/' } });
    echo();
    tui.type('a rough draft', KEY.ctrl('g'));
    await tui.composerHolds('a fine draft');
    tui.type(KEY.enter);
    await tui.shows('re a fine draft');
    tui.submit('!git init -q -b trunk');
    await tui.shows(' · trunk');
    tui.type('unsent', KEY.ctrl('r'), 'fine', KEY.enter);
    await tui.composerHolds('a fine draft');
    await session.caughtUp();
    await tui.hides('Running');
    tui.type('\x1b\x1b');
    await tui.shows('── Tree');
  });

  test('keys are remapped, and hints follow', async () => {
    const path = join(world.cluster.home, 'keybindings.json');
    writeFileSync(path, '\ufeff{"app.takeBack": "Ctrl+G"}\r\n');
    const { tui } = await open().finally(() => rmSync(path));
    world.model.holdAfter('Half a reply');
    tui.submit('begin');
    tui.submit('steer');
    await tui.shows('ctrl+g edits the newest');
    tui.type(KEY.ctrl('g'));
    await tui.composerHolds('steer');
  });

  test("a prompt file is completed and sent in its turn, and a session's warnings show", async () => {
    const cwd = world.newDirectory();
    mkdirSync(join(cwd, '.claude/commands/git'), { recursive: true });
    writeFileSync(join(cwd, '.claude/commands/git/ship.md'), 'Ship $1 today');
    writeFileSync(join(cwd, '.mcp.json'), '{ "mcpServers": { "a": { "command": "a" } } }');
    echo();
    const { tui } = await open({}, { cwd });
    tui.submit('/git:ship it');
    await tui.shows(/skipped[^]*re Ship it today/);

    writeFileSync(join(cwd, '.claude/commands/fresh.md'), 'Just saved');
    tui.submit('/fresh');
    tui.type('after', KEY.ctrl('q'));
    await tui.shows('re after');
    expect(prompts()).toEqual(['Ship it today', 'Just saved', 'after']);
    tui.type('/git:s');
    await tui.shows(/git:ship +Ship \$1 today/);
  });
}
