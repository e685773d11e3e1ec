import { connect } from '@coppice/client';
import { ApprovalMode, ApprovalScope, ProblemCode } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { startBeacon } from '../support/beacon';
import { eventually } from '../support/eventually';

/** Runs and watches that are under way when a process ends. */
export function testRecovery(world, mode) {
  test('on SIGTERM a running command finishes, and the run is handed over', async () => {
    // The stack's second runner is kept from the work until the first has stopped.
    if (mode === 'stack') world.cluster.freeze('turn-runner', 1);
    const [commanding, streaming] = await Promise.all([world.converse(), world.converse()]);
    const command = await startBeacon();
    world.model.callTools([command.call]);
    const first = await commanding.send('build');
    await command.started;
    const cut = world.model.holdAfter('Cut off');
    world.model.respondBy(() => 'Done');
    const second = await streaming.send('talk');
    await cut.reached;

    const stops = () => world.cluster.logs().split('"msg":"Stopping"').length;
    const earlierStops = stops();
    const terminating = world.cluster.terminate('turn-runner');
    await eventually(async () => stops() > earlierStops);
    command.release();
    await Promise.all([terminating, cut.closed]);
    if (mode === 'stack') world.cluster.thaw('turn-runner', 1);
    await world.cluster.start();

    expect([(await first.result()).outcome, (await second.result()).outcome]).toEqual([
      'completed',
      'completed',
    ]);
    expect(await commanding.transcript()).toEqual(['user: build', 'calls: bash', 'bash: ok', 'model: Done']);
    expect(await streaming.transcript()).toEqual(['user: talk', 'model: Done']);
  });

  // On the stack a lease runs out instead, which the store's tests count.
  if (mode === 'embedded')
    test('a turn that kills its runner every time is interrupted, and the session takes prompts', async () => {
      const session = await world.converse();
      const commands = await Promise.all([1, 2, 3].map(() => startBeacon()));
      for (const { call } of commands) world.model.callTools([call]);
      const task = await session.send('poison');
      for (const { started } of commands) {
        await started;
        await world.crashAndRecover('turn-runner');
      }

      expect((await task.result()).outcome).toBe('interrupted');
      await session.caughtUp();
      expect(session.events.at(-1).change.run.problem.code).toBe(ProblemCode.ABANDONED);
      world.model.replyWith('Back');
      expect(await session.turn('hello')).toEqual({ outcome: 'completed', answer: 'Back' });
    });

  test('a watch that was away for an approval and the end of a turn resumes from its cursor', async () => {
    const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK } });
    world.model.callTools([{ name: 'bash', arguments: { command: 'true' } }]);
    world.model.replyWith('Done');
    const task = await session.send('run it');
    await session.answer(await session.question(), { $case: 'approve', approve: ApprovalScope.ONCE });
    await task.result();
    await session.caughtUp();

    const resumed = [];
    for await (const { item } of world.link.client.watch.watchSession({ sessionId: session.id, cursor: 3 })) {
      if (item.$case === 'heartbeat') break;
      resumed.push(item.event);
    }
    expect(resumed).toEqual(session.events.slice(3));
  });

  test('a late watcher gets the text so far, however long, and misses no event', async () => {
    const session = await world.converse();
    const opening = 'é'.repeat(700_000);
    const reply = world.model.holdAfter(opening);
    const task = await session.send('write');
    await session.until(() => session.draft === opening);

    const client = connect(world.cluster.endpoint);
    const late = client.watch.watchSession({ sessionId: session.id })[Symbol.asyncIterator]();
    const items = [];
    while (items.at(-1)?.$case !== 'heartbeat') items.push((await late.next()).value.item);
    expect(items.map((item) => item.delta?.text ?? '').join('') === opening).toBe(true);

    reply.release();
    await task.result();
    await session.caughtUp();
    while (items.at(-1).event?.cursor !== session.session.cursor) items.push((await late.next()).value.item);
    await late.return();
    client.close();
    expect(items.flatMap((item) => item.event?.cursor ?? [])).toEqual(
      session.events.map(({ cursor }) => cursor),
    );
  });
}
