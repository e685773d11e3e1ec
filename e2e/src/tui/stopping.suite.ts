import { Queue } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { KEY } from '../support/tui';

export function testStopping({ world, open, busy, api, prompts, echo, stateOf }) {
  test('Ctrl+C stops the work and keeps the queue, until /continue', async () => {
    const { session, tui, reply } = await busy();
    tui.type('draft', KEY.ctrl('c'));
    await reply.closed;
    await tui.shows(/Stopped\.[^]*Held until \/continue/);
    await tui.hides('Stopping');
    expect(tui.screen).toContain('Next·1\n  first\nSteering·1\n  steer\nAfter yield·1\n  second');
    expect(await stateOf(session)).toEqual({ running: false, waiting: 3 });
    expect(tui.composer).toBe('draft');
    expect(tui.screen.match(/Stopped\./g)).toHaveLength(1);

    echo();
    tui.type(KEY.ctrl('u'));
    tui.submit('/continue');
    await tui.shows('re second');
    expect(await stateOf(session)).toMatchObject({ waiting: 0 });
  });

  test('Esc closes an open list first; then it returns the inputs before the draft, and stops', async () => {
    const { session, tui, reply } = await busy();
    tui.type('/co');
    await tui.shows('/compact');
    tui.type(KEY.escape);
    await tui.hides('/compact');
    expect(await stateOf(session)).toEqual({ running: true, waiting: 3 });

    tui.type(KEY.ctrl('u'), 'draft', KEY.escape);
    await tui.composerHolds('steer\n\nfirst\n\nsecond\n\ndraft');
    await reply.closed;
    await tui.shows('Half a reply\nStopped.');
    await tui.hides('Stopping');
    expect(await stateOf(session)).toEqual({ running: false, waiting: 0 });
    expect(prompts()).toEqual(['begin']);
  });

  test('Alt+Up returns the newest input and Alt+Shift+Up all, while the work goes on', async () => {
    const { session, tui, reply } = await busy();
    tui.type('draft', KEY.altUp);
    await tui.composerHolds('second\n\ndraft');
    expect(await stateOf(session)).toEqual({ running: true, waiting: 2 });
    tui.type(KEY.altShiftUp);
    await tui.composerHolds('steer\n\nfirst\n\nsecond\n\ndraft');
    expect(await stateOf(session)).toEqual({ running: true, waiting: 0 });

    reply.release(', and the rest.');
    await tui.shows('Half a reply, and the rest.');
    expect(prompts()).toEqual(['begin']);
  });

  test("Esc during a retry's wait cancels only the wait", async () => {
    world.configure({ retry: { baseDelayMs: 60_000 } });
    const { session, tui } = await open();
    world.model.failWith({ status: 503 });
    tui.submit('begin');
    await tui.shows(/Retry 1 of 3 in \d+ s · esc cancels the wait/);
    tui.submit('/queue later');
    await tui.shows('After yield·1');
    tui.type(KEY.escape);
    await tui.shows(/retry\s+was\s+cancelled/);
    expect(await stateOf(session)).toEqual({ running: false, waiting: 1 });
    expect(tui.composer).toBe('');
  });

  test("another client's stop keeps the queue, and shows at once", async () => {
    const { session, tui } = await busy();
    await api().runs.abortRun({ sessionId: session.id, runId: session.session.activeRun.id });
    await tui.shows('Held until /continue');
    echo();
    await session.send('from elsewhere', { queue: Queue.FOLLOW_UP });
    await tui.shows('re from elsewhere');
    expect(tui.screen).toMatch(/Stopped\.[^]*› first[^]*› second[^]*› from elsewhere/);
  });
}
