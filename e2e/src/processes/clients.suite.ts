import { statusOfRun, waitForOutcome } from '@coppice/client';
import { Outcome, SessionStatus } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { Editor } from '../support/editor';
import { KEY } from '../support/tui';
import { useTui } from '../support/use-tui';

/** Clients that stay open while their gateway is killed. */
export function testClientsAcrossCrashes(world, mode) {
  const openTui = useTui(world);

  test('the terminal UI shows a killed gateway and starts it again, and what was typed meanwhile arrives once', async () => {
    const session = await world.converse();
    const tui = await openTui(`--resume ${session.id}`);
    const half = world.model.holdAfter('Half a reply');
    tui.submit('begin');
    await tui.shows('Half a reply');
    world.model.respondBy(({ prompt }) => `re ${prompt}`);
    await world.cluster.crash('gateway');
    await tui.shows('Lost the gateway');
    tui.type('meanwhile', KEY.ctrl('q'));
    await world.cluster.ready();
    half.release(' and the rest');
    await tui.shows('re meanwhile');
    // Embedded, the runner dies too, and the reply is asked for again.
    const reply = mode === 'embedded' ? 're begin' : 'Half a reply and the rest';
    expect(tui.screen).toContain(reply);
    expect(tui.screen.replace(reply, '')).not.toMatch(/Lost the gateway|Half a reply/);
    expect((await session.transcript()).filter((line) => line.includes(':'))).toEqual([
      'user: begin',
      `model: ${reply}`,
      'user: meanwhile',
      'model: re meanwhile',
    ]);
  });

  test("an editor's turn outlives the gateway, which is started again, and then the editor", async () => {
    const editor = new Editor(world.cluster);
    await editor.agent.request('initialize', { protocolVersion: 1 });
    const { sessionId } = await editor.agent.request('session/new', {
      cwd: world.newDirectory(),
      mcpServers: [],
    });
    const first = world.model.holdAfter('First try');
    const second = world.model.holdAfter('Second try');
    editor.prompt(sessionId, 'Go').catch(() => {});
    await editor.until(() => editor.thread(sessionId).length > 0);
    await world.cluster.crash('gateway');
    first.release({ text: ', whole', toolCalls: [{ name: 'bash', arguments: { command: 'true' } }] });
    await editor.until(() => editor.thread(sessionId).at(-1).endsWith('Second try'));
    // Embedded, the runner dies too, and the reply is asked for again.
    expect(editor.thread(sessionId)).toEqual(
      mode === 'embedded'
        ? ['agent: First try\n\n> The unfinished reply above was given up.\n\nSecond try']
        : ['agent: First try, whole', expect.stringMatching(/^completed: .*true/), 'agent: Second try'],
    );

    expect(await editor.hangUp()).toBe(0);
    const { session } = await world.link.call(({ sessions }) => sessions.getSession({ sessionId }));
    expect(session).toMatchObject({ status: SessionStatus.RUNNING, activeRun: { stopRequested: false } });
    second.release('.');
    expect((await waitForOutcome(world.link, statusOfRun(session.activeRun, session))).outcome).toBe(
      Outcome.COMPLETED,
    );
  });
}
