import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { connect } from '@coppice/client';
import { ApprovalMode, ApprovalScope, ProblemCode, RunState, ToolStatus } from '@coppice/protocol';
import { describe, expect, test } from '@jest/globals';
import { startBeacon } from './support/beacon';
import { whileHostIsCutOff } from './support/cut-off-host';
import { eventually } from './support/eventually';
import { watchUnrulyServer } from './support/mcp/servers';
import { MODES, useWorld } from './support/world';

// Embedded gets a lease longer than any test, which shows that a restart doesn't wait for it.
const leaseFor = (mode) => ({ COPPICE_LEASE_TTL_MS: mode === 'embedded' ? '600000' : '3000' });

describe.each(MODES)('recovery, %s', (mode) => {
  const world = useWorld(mode, () => ({ env: leaseFor(mode) }));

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
});

describe('recovery, among the processes of a stack', () => {
  const world = useWorld('stack', () => ({ env: leaseFor('stack'), scale: { 'turn-runner': 2 } }));

  /** Starts work on runner 0, by keeping the other frozen until it has begun. */
  async function onFirstRunner(session, text, begun) {
    world.cluster.freeze('turn-runner', 1);
    const task = await session.send(text);
    await begun;
    world.cluster.thaw('turn-runner', 1);
    return task;
  }

  test("a frozen runner's call has one result, and its own is refused when it thaws", async () => {
    const session = await world.converse();
    const command = await startBeacon();
    world.model.callTools([command.call]);
    const takeover = world.model.holdAfter();
    const task = await onFirstRunner(session, 'deploy', command.started);
    world.cluster.freeze('turn-runner', 0);
    command.release();

    await takeover.reached;
    world.cluster.thaw('turn-runner', 0);
    await command.gone;
    // It has tried all that it will by the time it has shut down.
    await world.cluster.terminate('turn-runner', 0);
    takeover.release('Checked');
    expect((await task.result()).outcome).toBe('completed');
    expect(await session.transcript()).toEqual(['user: deploy', 'calls: bash', 'bash: ok', 'model: Checked']);
    expect(command.starts).toBe(1);
    await world.cluster.ready();
  });

  const lastResult = (session) =>
    session.entries.findLast(({ body }) => body.kind.toolResult).body.kind.toolResult;

  test('a command outlives its killed runner, and its real output is stored once', async () => {
    const session = await world.converse();
    const command = await startBeacon();
    world.model.callTools([command.call]);
    world.model.replyWith('Deployed');
    const task = await onFirstRunner(session, 'deploy', session.streamed('working'));
    // Following a command needs no settings, so a mistake in them doesn't cost its result.
    world.configure({ approval: 'nonsense' });
    await world.cluster.crash('turn-runner', 0);
    command.release();
    await task.result();
    world.configure();
    const next = await session.send('and then?');

    expect((await next.result()).outcome).toBe('completed');
    expect(await session.transcript()).toEqual([
      'user: deploy',
      'calls: bash',
      'bash: ok',
      'user: and then?',
      'model: Deployed',
    ]);
    expect(lastResult(session).text).toMatch(/^working\nreleased\n/);
    expect(command.starts).toBe(1);
    await world.cluster.ready();
  });

  test('a stop reaches a command whose runner is dead, and keeps its output', async () => {
    const session = await world.converse();
    const command = await startBeacon();
    world.model.callTools([command.call]);
    const task = await onFirstRunner(session, 'deploy', session.streamed('working'));
    await world.cluster.crash('turn-runner', 0);

    await Promise.all([session.abort(task), command.gone]);
    await session.caughtUp();
    expect(lastResult(session)).toMatchObject({
      status: ToolStatus.STOPPED,
      text: expect.stringMatching(/^working\n/),
    });
    await world.cluster.ready();
  });

  test('every edit that sessions on two runners were told of is in the file', async () => {
    const cwd = world.newDirectory();
    writeFileSync(join(cwd, 'list'), 'END\n');
    world.model.respondBy(({ prompt, messages }) => {
      const done = messages.filter(({ role }) => role === 'tool').length;
      const edit = { path: 'list', oldText: 'END', newText: `${prompt}-${done}\nEND` };
      return done === 10 ? 'Done' : { toolCalls: [{ name: 'edit', arguments: edit }] };
    });
    const sessions = await Promise.all([1, 2, 3, 4].map(() => world.converse({ cwd })));
    await Promise.all(sessions.map((session, index) => session.turn(`session${index}`)));

    const results = (await Promise.all(sessions.map((session) => session.transcript()))).flat();
    expect(results.filter((line) => line === 'edit: ok')).toHaveLength(40);
    expect(new Set(readFileSync(join(cwd, 'list'), 'utf8').match(/^session.*/gm)).size).toBe(40);
  });

  test("a job and an MCP server's state are found by each runner", async () => {
    const server = await watchUnrulyServer();
    world.configure({ mcpServers: { shop: server.config } });
    const session = await world.converse();
    const job = await startBeacon({ background: true });
    const seen = [];
    for (const frozen of [0, 1]) {
      const calls = [
        { name: 'mcp__shop__count', arguments: {} },
        { name: 'job', arguments: { action: 'list' } },
      ];
      world.model.callTools(frozen === 0 ? [job.call, ...calls] : calls);
      world.model.replyWith('Looked');
      world.cluster.freeze('turn-runner', frozen);
      await session.turn('look').finally(() => world.cluster.thaw('turn-runner', frozen));
      seen.push(world.model.lastRequest.messages.slice(-2).map(({ text }) => text));
    }
    const running = expect.stringContaining('Running.');
    expect(seen).toEqual([
      ['1', running],
      ['2', running],
    ]);
    await session.call(({ jobs }) => jobs.stopJobs({ sessionId: session.id }));
    await job.gone;
  });

  test('without the host, runs wait in the store and say so, and a stop reaches it when it is back', async () => {
    const [waiting, stopped, talking] = await Promise.all([1, 2, 3].map(() => world.converse()));
    const commands = [await startBeacon(), await startBeacon()];
    world.model.replyWith('Hello');
    await talking.turn('hello');
    const tasks = [];
    for (const [index, session] of [waiting, stopped].entries()) {
      world.model.callTools([commands[index].call]);
      tasks.push(await session.send('deploy'));
      await session.streamed('working');
    }

    await whileHostIsCutOff(world.cluster, async () => {
      commands[0].release();
      world.model.replyWith('A turn with no call needs no host');
      expect((await talking.turn('and now?')).outcome).toBe('completed');
      for (const session of [waiting, stopped]) await session.until(() => session.session.activeRun.holdup);
      expect(waiting.session.activeRun).toMatchObject({
        state: RunState.QUEUED,
        holdup: { code: ProblemCode.HOST_OFFLINE },
      });

      const env = {
        COPPICE_GATEWAY: world.cluster.endpoint.address,
        COPPICE_TOKEN: world.cluster.endpoint.token,
      };
      const watch = world.cluster.spawnCli(['session', 'watch', waiting.id, '--stream-json'], { env });
      await watch.printed(/"type":"holdup".*"code":"host-offline"/);
      watch.process.kill();
      expect((await world.cluster.cli(['doctor'], { env })).stdout).toMatch(
        /problem +service +workspace-host: none is connected/,
      );
      expect((await world.cluster.cli(['gateway', 'status'], { env })).stdout).toMatch(
        /workspace-host +None is connected/,
      );
      expect((await world.cluster.cli(['session', 'show', waiting.id], { env })).stdout).toMatch(
        /Held up +The workspace host/,
      );
      expect((await world.cluster.cli(['session', 'list'], { env })).stdout).toMatch(
        new RegExp(`^${waiting.id.slice(0, 8)} +needs host `, 'm'),
      );
      await stopped.abort(tasks[1]);
      world.model.replyWith('Deployed');
    });

    expect((await tasks[0].result()).outcome).toBe('completed');
    expect(await waiting.transcript()).toEqual([
      'user: deploy',
      'calls: bash',
      'bash: ok',
      'model: Deployed',
    ]);
    expect(await stopped.transcript()).toContain('bash: outcome-unknown');
    await commands[1].gone;
    expect(commands.map(({ starts }) => starts)).toEqual([1, 1]);
  });

  test("a frozen runner's reply and its deltas are discarded when it thaws", async () => {
    const session = await world.converse();
    const old = world.model.holdAfter('Old');
    const current = world.model.holdAfter('New');
    const task = await onFirstRunner(session, 'talk', session.streamed('Old'));
    world.cluster.freeze('turn-runner', 0);
    await session.streamed('New');
    const seen = session.deltas.length;

    old.release(' and stale');
    world.cluster.thaw('turn-runner', 0);
    await old.closed;
    await world.cluster.terminate('turn-runner', 0);
    current.release(' and right');
    expect(await task.result()).toEqual({ outcome: 'completed', answer: 'New and right' });
    expect(await session.transcript()).toEqual(['user: talk', 'model: New and right']);
    expect(session.deltas.slice(seen).map(({ text }) => text)).not.toContain(' and stale');
    await world.cluster.ready();
  });

  test.each([
    ['session-store', () => world.cluster.crash('session-store')],
    ['Postgres', () => world.cluster.restartServer('postgres')],
    ['NATS, wiped', () => world.cluster.restartServer('nats', { wipe: true })],
    ['Redis, wiped', () => world.cluster.restartServer('redis', { wipe: true })],
  ])('work rides out a restart of %s', async (_, restart) => {
    const session = await world.converse();
    const reply = world.model.holdAfter('Before');
    world.model.respondBy(({ prompt }) => (prompt === 'first' ? 'Before and after' : 'Second'));
    const first = await session.send('first');
    await reply.reached;

    await restart();
    reply.release(' and after');
    const second = await session.send('second');
    expect([(await first.result()).answer, (await second.result()).answer]).toEqual([
      'Before and after',
      'Second',
    ]);
    expect(await session.transcript()).toEqual([
      'user: first',
      'model: Before and after',
      'user: second',
      'model: Second',
    ]);
    await world.cluster.ready();
    expect((await world.link.call(({ admin }) => admin.runGc({}))).report.wal.wouldCheckpoint).toBe(true);
  });
});
