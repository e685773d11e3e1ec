import { expect, test } from 'vitest';
import { KEY } from '../support/tui';

export function testTerminal({ world, open, busy, bash, stateOf }) {
  const modesOf = ({ emulator }) => {
    const { bracketedPasteMode, sendFocusMode } = emulator.modes;
    return { bracketedPasteMode, sendFocusMode };
  };

  test('output folds, outside text stays text, and NO_COLOR holds, at any size', async () => {
    const { tui } = await open({ columns: 60, rows: 20, env: { NO_COLOR: '1' } });
    const wide = '幅'.repeat(40);
    world.model.callTools([bash(String.raw`seq 101 120; printf '\033[31mred'`)], { reasoning: 'Pondering.' });
    world.model.replyWith(`${wide}\n\n\`a\` \x1b]0;title\x07\n\n\`\`\`js\nconst a = 1;\n\`\`\``);
    tui.submit('begin');
    await tui.shows(/const a = 1;[^]*fake\/coder · 1% of 200k · \$/);
    expect(tui.screen).toMatch(/∴ Pondering\.[^]*… 14 earlier lines \(ctrl\+o\)\n {2}115/);
    expect(tui.screen).toContain(`${'幅'.repeat(30)}\n${'幅'.repeat(10)}\n\n\`a\` \\u001b]0;title`);

    tui.type(KEY.ctrl('o'));
    await tui.shows('  101\n  102');
    tui.type('字');
    await tui.composerHolds('字');
    tui.resize(2, 5);
    await tui.shows(/^C…$/m);
    tui.resize(160, 50);
    await tui.shows(wide);
    expect(tui.output).not.toMatch(/\x1b\[[349]\d[;m]|\x1b\]0;title/);
  });

  test('a signal restores it, and prints the draft and what goes on', async () => {
    const { session, tui } = await busy();
    expect(modesOf(tui)).toEqual({ bracketedPasteMode: true, sendFocusMode: true });
    tui.type('half a thought');
    await tui.composerHolds('half a thought');
    tui.signal('SIGTERM');
    const { exitCode, screen } = await tui.ended;
    expect(exitCode).toBe(143);
    expect(screen).toMatch(/Not sent:\nhalf a thought\n\nWork is still running\.[^]*coppice --resume/);
    expect(modesOf(tui)).toEqual({ bracketedPasteMode: false, sendFocusMode: false });
    expect(tui.output.lastIndexOf('\x1b[?25h')).toBeGreaterThan(tui.output.lastIndexOf('\x1b[?25l'));
    expect(await stateOf(session)).toEqual({ running: true, waiting: 3 });
  });
}
