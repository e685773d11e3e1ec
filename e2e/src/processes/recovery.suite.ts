import { connect } from '@coppice/client';
import { ApprovalMode, ApprovalScope, ProblemCode } from '@coppice/protocol';
import { findTool } from '@coppice/testing';
import { expect, test } from 'vitest';
import { startBeacon } from '../support/beacon';
import { eventually } from '../support/eventually';

/** Runs and watches that are under way when a process ends. */
export function testRecovery(world, mode) {
  test('a run whose runner is killed mid-stream goes on, and watchers drop the old text', async () => {
    const session = await world.converse();
    world.model.holdAfter('A reply that is lost');
    const again = world.model.holdAfter('Fixed');
    const task = await session.send('fix the build');
    await session.streamed('lost');
    await world.crashAndRecover('turn-runner');

    await session.streamed('Fixed');
    expect(session.draft).toBe('Fixed');
    again.release();
    expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Fixed' });
    expect(await session.transcript()).toEqual(['user: fix the build', 'model: Fixed']);
  });

  test('a command dies with its killed host, gets an unknown outcome, and is not run again', async () => {
    const session = await world.converse();
    const command = await startBeacon();
    world.model.callTools([command.call]);
    world.model.replyWith('I will check');
    const task = await session.send('deploy');
    await command.started;
    await world.crashAndRecover('workspace-host');

    await command.gone;
    expect((await task.result()).outcome).toBe('completed');
    expect(await session.transcript()).toEqual([
      'user: deploy',
      'calls: bash',
      'bash: outcome-unknown',
      'model: I will check',
    ]);
    expect(command.starts).toBe(1);
  });

  test.runIf(findTool('bwrap'))("a command's question about a domain goes with its killed host", async () => {
    const session = await world.converse({ settings: { approvalMode: ApprovalMode.SANDBOX } });
    // No name is looked up before it is allowed.
    world.model.callTools([{ name: 'bash', arguments: { command: 'curl -s http://shop.test' } }]);
    world.model.replyWith('I will check');
    await session.send('fetch');
    await session.question();
    await world.crashAndRecover('workspace-host');

    await eventually(async () => (await session.transcript()).at(-1) === 'model: I will check');
    expect(await session.transcript()).toContain('bash: outcome-unknown');
  });

  test('a job dies with its killed host, and its session is told', async () => {
    const session = await world.converse();
    const job = await startBeacon({ background: true });
    world.model.callTools([job.call]);
    world.model.replyWith('Serving');
    await session.turn('serve');
    await job.started;
    await session.until(() => session.events.some(({ change }) => change.session?.jobs.length === 1));
    await world.crashAndRecover('workspace-host');
    await job.gone;
    const notes = () => session.events.flatMap(({ change }) => change.entry?.body.kind.note?.text ?? []);
    await session.until(() => notes().length > 0);
    expect(notes()).toEqual([
      expect.stringContaining('has ended. Coppice or its workspace host was restarted.'),
    ]);
    const { session: stored } = await session.call(({ sessions }) =>
      sessions.getSession({ sessionId: session.id }),
    );
    expect(stored.jobs).toEqual([]);
  });

  test('on SIGTERM a running command finishes, and the run is handed over', async () => {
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
    await world.cluster.start();

    expect([(await first.result()).outcome, (await second.result()).outcome]).toEqual([
      'completed',
      'completed',
    ]);
    expect(await commanding.transcript()).toEqual(['user: build', 'calls: bash', 'bash: ok', 'model: Done']);
    expect(await streaming.transcript()).toEqual(['user: talk', 'model: Done']);
  });

  test('a turn that kills its runner every time is interrupted, and the session takes prompts', async () => {
    const session = await world.converse();
    // Embedded, a command can kill the runner. On the stack it runs elsewhere, and only a reply can.
    const poisons = [];
    for (const command of await Promise.all([1, 2, 3].map(() => startBeacon()))) {
      if (mode === 'embedded') world.model.callTools([command.call]);
      poisons.push(mode === 'embedded' ? command.started : world.model.holdAfter('Poison').reached);
    }
    const task = await session.send('poison');
    for (const poison of poisons) {
      await poison;
      await world.crashAndRecover('turn-runner');
    }

    expect((await task.result()).outcome).toBe('interrupted');
    await session.caughtUp();
    expect(session.events.at(-1).change.run.problem.code).toBe(ProblemCode.ABANDONED);
    world.model.replyWith('Back');
    expect(await session.turn('hello')).toEqual({ outcome: 'completed', answer: 'Back' });
  }, 120_000);

  test("a watch goes on across the gateway's death mid-reply, with no gap and no repeat", async () => {
    const session = await world.converse();
    const reply = world.model.holdAfter({ text: ['one ', 'two '] });
    // Embedded, the runner dies too, and the reply is asked for again.
    if (mode === 'embedded') world.model.replyWith('one two three');
    const task = await session.send('count');
    await session.streamed('two');
    await world.crashAndRecover('gateway');
    reply.release('three');

    expect(await task.result()).toEqual({ outcome: 'completed', answer: 'one two three' });
    expect(await session.transcript()).toEqual(['user: count', 'model: one two three']);
    expect('one two three'.startsWith(session.draft)).toBe(true);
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

  test('a late watcher gets the text so far, and a stalled one misses no event', async () => {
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
    world.model.respondBy(() => 'x'.repeat(100_000));
    for (let turn = 0; turn < 25; turn++) await session.turn('more');
    await session.caughtUp();
    while (items.at(-1).event?.cursor !== session.session.cursor) items.push((await late.next()).value.item);
    await late.return();
    client.close();
    expect(items.flatMap((item) => item.event?.cursor ?? [])).toEqual(
      session.events.map(({ cursor }) => cursor),
    );
  });
}
