import { randomUUID } from 'node:crypto';
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, ApprovalScope, ProblemCode, QueueMode, RunState } from '@coppice/protocol';
import { describe, expect, test } from '@jest/globals';
import { startBeacon } from './support/beacon';
import { MODES, useWorld } from './support/world';

const conflict = { code: ProblemCode.CONFLICT };
const approve = (scope = ApprovalScope.ONCE) => ({ $case: 'approve', approve: scope });
const bash = (command) => ({ name: 'bash', arguments: { command } });
const texts = (request) => request.messages.map(({ text }) => text);

describe.each(MODES)('control of running work, %s', (mode) => {
  const world = useWorld(mode);

  describe('queues', () => {
    test('steering cancels no tool and reaches the model after it; a follow-up gets its own run', async () => {
      const session = await world.converse();
      const slow = await startBeacon();
      world.model.callTools([slow.call]);
      world.model.respondBy(({ prompt }) => `Answer to ${prompt}`);
      const task = await session.send('task');
      await session.streamed('working');
      const followUp = await session.send('later');
      const steering = await session.steer('now');
      slow.release();

      expect(await followUp.result()).toEqual({ outcome: 'completed', answer: 'Answer to later' });
      expect(await task.result()).toEqual(await steering.result());
      expect(await session.transcript()).toEqual([
        'user: task',
        'calls: bash',
        'bash: ok',
        'user: now',
        'model: Answer to now',
        'user: later',
        'model: Answer to later',
      ]);
    });

    test("a queue in `all` mode, the profile's default here, is delivered together", async () => {
      world.configure({ followUpMode: 'all' });
      const session = await world.converse();
      expect(session.session.queueModes).toEqual({
        steering: QueueMode.ONE_AT_A_TIME,
        followUp: QueueMode.ALL,
      });
      const busy = world.model.holdAfter();
      world.model.replyWith('Both');
      await session.send('task');
      const waiting = [await session.send('one'), await session.send('two')];
      busy.release('Done');
      expect(await Promise.all(waiting.map((sent) => sent.result()))).toEqual(
        waiting.map(() => ({ outcome: 'completed', answer: 'Both' })),
      );
    });

    test('an empty input does nothing', async () => {
      const session = await world.converse();
      expect((await session.send(' \n')).runId).toBe('');
      expect(await session.transcript()).toEqual([]);
    });

    test('an input sent at the very end of a turn, or of a stop, is never dropped or stranded', async () => {
      const session = await world.converse();
      // After a stop, the prompts that had no reply come first in the same message.
      world.model.respondBy(({ prompt }) => `Answer to ${prompt.split('\n').at(-1)}`);
      for (let round = 0; round < 8; round++) {
        const reply = world.model.holdAfter();
        const first = await session.send(`first ${round}`);
        await reply.reached;
        if (round % 2 === 0) reply.release('Done');
        const stopping = round % 2 === 1 && session.abort(first);
        if (stopping)
          await session.until(() =>
            session.events.some(({ change }) => change.run?.id === first.runId && change.run.stopRequested),
          );
        const second = await (round % 4 < 2
          ? session.steer(`second ${round}`)
          : session.send(`second ${round}`));
        expect(await second.result()).toEqual({ outcome: 'completed', answer: `Answer to second ${round}` });
        await stopping;
      }
    });
  });

  describe('stopping', () => {
    test('after a stop among three slow calls, each has exactly one result, and no process is left', async () => {
      const session = await world.converse();
      const calls = await Promise.all([1, 2, 3].map(() => startBeacon()));
      world.model.callTools(calls.map(({ call }) => call));
      const task = await session.send('three things');
      await calls[0].started;
      calls[0].release();
      await calls[1].started;

      expect((await session.abort(task)).run.state).toBe(RunState.INTERRUPTED);
      await calls[1].gone;
      world.model.replyWith('Understood');
      expect((await session.turn('never mind')).outcome).toBe('completed');
      expect((await session.transcript()).slice(2, 5)).toEqual([
        'bash: ok',
        'bash: stopped',
        'bash: not-run',
      ]);
      expect(calls.map(({ starts }) => starts)).toEqual([1, 1, 0]);
    });

    test('a stopped reply keeps its text across a restart, and the model is told', async () => {
      const session = await world.converse();
      const reply = world.model.holdAfter('The first half');
      const task = await session.send('explain');
      await session.streamed('The first half');
      await session.abort(task);
      await reply.closed;
      expect(await task.result()).toEqual({ outcome: 'interrupted', answer: 'The first half' });

      await world.crashAndRecover('turn-runner');
      world.model.replyWith('The second half');
      await session.turn('go on');
      expect(await session.transcript()).toEqual([
        'user: explain',
        'stopped: The first half',
        'runCutShort',
        'user: go on',
        'model: The second half',
      ]);
      expect(texts(world.model.lastRequest).join('\n')).toMatch(/The first half[^]*stopped[^]*go on/);
    });

    test('a stop holds waiting inputs until a continue, which releases them oldest first', async () => {
      const session = await world.converse();
      const reply = world.model.holdAfter();
      const task = await session.send('task');
      await reply.reached;
      const waiting = [await session.send('older'), await session.steer('newer')];
      expect((await session.abort(task)).session).toMatchObject({
        activeRun: undefined,
        pendingInputs: 2,
        queuesHeld: true,
      });
      expect((await waiting[0].result()).outcome).toBe('interrupted');

      world.model.respondBy(() => 'OK');
      await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
      expect((await waiting[1].result()).outcome).toBe('completed');
      expect(world.model.requests.map(({ prompt }) => prompt)).toEqual([
        'task',
        'task\n\n[The user stopped your work at this point.]\n\nolder',
        'newer',
      ]);
    });

    test('returning the inputs and stopping is one operation', async () => {
      const session = await world.converse();
      const reply = world.model.holdAfter();
      const task = await session.send('task');
      await reply.reached;
      const followUp = await session.send('later');
      await session.steer('now');

      const { run, returnedInputs } = await session.abort(task, true);
      expect([run.state, ...returnedInputs.map(({ message }) => message.text)]).toEqual([
        RunState.INTERRUPTED,
        'now',
        'later',
      ]);
      expect((await followUp.result()).outcome).toBe('cleared');
    });

    test('a stop that arrives after the next run has begun leaves that run alone', async () => {
      const session = await world.converse();
      world.model.replyWith('First');
      const next = world.model.holdAfter('Second');
      const first = await session.send('one');
      const second = await session.send('two');
      await next.reached;
      expect((await session.abort(first)).run.state).toBe(RunState.COMPLETED);
      next.release();
      expect(await second.result()).toEqual({ outcome: 'completed', answer: 'Second' });
    });

    test('a command that never ends is timed out with its children, and a stop ends background ones', async () => {
      const session = await world.converse();
      const [endless, background] = await Promise.all([
        startBeacon({ timeoutSeconds: 1 }),
        startBeacon({ background: true }),
      ]);
      world.model.callTools([background.call, endless.call]);
      const reply = world.model.holdAfter();
      const task = await session.send('run them');
      expect(texts(await reply.reached).at(-1)).toMatch(/time/i);
      await endless.gone;
      await background.started;
      await session.abort(task);
      await background.gone;
    });

    test("a saved key or the owner's token that a command prints is neither stored nor sent", async () => {
      const session = await world.converse();
      const { home } = world.cluster;
      const secrets = ['a-saved-key-of-this-test', readFileSync(join(home, 'token'), 'utf8').trim()];
      mkdirSync(join(home, 'profiles/other'), { recursive: true });
      writeFileSync(join(home, 'profiles/other/keys.yml'), `openai: ${secrets[0]}\n`);
      writeFileSync(join(session.session.cwd, 'log'), secrets.join(' '));
      world.model.callTools([bash('cat log')]);
      world.model.replyWith('Seen');
      await session.turn('look');
      const seen = JSON.stringify([session.events, world.model.lastRequest]);
      expect(secrets.filter((secret) => seen.includes(secret))).toEqual([]);
      expect(texts(world.model.lastRequest).at(-1)).toBe('[masked:openai-key] [masked:gateway-token]');
    });

    test('session jobs lists them and stops one, and session show has the rest', async () => {
      const session = await world.converse();
      const commands = ['sleep 300', 'sleep 301'];
      world.model.callTools(
        commands.map((command) => ({ name: 'bash', arguments: { command, background: true } })),
      );
      world.model.replyWith('Both run');
      await session.turn('start them');
      const cli = (verb, ...args) => world.cluster.cli(['session', verb, session.id, ...args]);
      const [listed, misused] = await Promise.all([cli('jobs'), cli('jobs', 'stop')]);
      const [, id] = /(job-\w+) +just now +sleep 300/.exec(listed.stdout);
      expect(misused.exitCode).toBe(2);
      const { json } = await cli('jobs', 'stop', id, '--json');
      expect(json).toMatchObject({ stopped: [{ id }], jobs: [{ command: 'sleep 301', urls: [] }] });
      expect((await cli('show', '--json')).json.jobs).toEqual(json.jobs);
    });

    test('a stop names the jobs that it ends, and leaves those of earlier runs until they are asked for', async () => {
      const session = await world.converse();
      const [earlier, own] = await Promise.all([1, 2].map(() => startBeacon({ background: true })));
      world.model.callTools([earlier.call]);
      world.model.replyWith('Serving');
      await session.turn('start the server');
      world.model.callTools([own.call]);
      const reply = world.model.holdAfter();
      const task = await session.send('start another');
      const [earlierId, ownId] = texts(await reply.reached)
        .join()
        .match(/job-\w+/g);
      await Promise.all([earlier.started, own.started]);

      expect((await session.abort(task)).run.warnings).toEqual([
        expect.stringMatching(`^The stop ended .*${ownId}`),
        expect.stringMatching(`^The stop left alone .*${earlierId}`),
      ]);
      await own.gone;
      const next = world.model.holdAfter();
      const last = await session.send('go on');
      expect(texts(await next.reached).join()).toMatch(new RegExp(`The stop ended .*${ownId}`));
      await session.abort(last);

      const held = world.model.holdAfter();
      const chat = world.cluster.spawnCli(['chat', '--session', session.id, '--abort-on-exit', 'once more']);
      await held.reached;
      chat.process.kill('SIGINT');
      expect((await chat.result).stderr).toMatch(new RegExp(`The stop left alone .*${earlierId}`));

      const abort = (...flags) => world.cluster.cli(['session', 'abort', session.id, ...flags]);
      expect((await abort()).stderr).toMatch(new RegExp(`Still running .*${earlierId}.* --jobs`));
      expect((await abort('--jobs', '--json')).json.endedJobs).toContainEqual(
        expect.objectContaining({ id: earlierId }),
      );
      await earlier.gone;
    });
  });

  describe('retries', () => {
    const retryWaits = (session) => session.events.flatMap(({ change }) => change.run?.retry ?? []);

    test('waits double, are visible, and honour Retry-After', async () => {
      const session = await world.converse();
      world.model.failWith({ status: 503 });
      world.model.dropAfter('A false start');
      world.model.failWith({ status: 429, retryAfterSeconds: 1 });
      world.model.replyWith('At last');
      expect(await session.turn('try')).toEqual({ outcome: 'completed', answer: 'At last' });
      expect(await session.transcript()).toEqual(['user: try', 'model: At last']);
      expect(retryWaits(session).map(({ attempt, delayMs }) => [attempt, delayMs])).toEqual([
        [1, 10],
        [2, 20],
        [3, 1000],
      ]);
    });

    test('there are three after the first, in one layer, and none for a lasting error', async () => {
      const session = await world.converse();
      world.model.respondBy(({ prompt }) => ({
        failure: prompt === 'passing' ? { status: 500 } : { status: 400, message: 'Bad shape' },
      }));
      expect(await session.turn('passing')).toMatchObject({
        outcome: 'failed',
        problem: expect.stringContaining('4 tries'),
      });
      expect(await session.turn('lasting')).toMatchObject({
        outcome: 'failed',
        problem: expect.stringContaining('Bad shape'),
      });
      expect(world.model.requests.map(({ prompt }) => prompt)).toEqual([
        'passing',
        'passing',
        'passing',
        'passing',
        'passing\n\nlasting',
      ]);
    });

    test('a stalled stream times out even with retries off', async () => {
      world.configure({ retry: { maxRetries: 0, stallTimeoutMs: 1000 } });
      const session = await world.converse();
      const reply = world.model.holdAfter('And then');
      expect((await session.turn('talk')).outcome).toBe('failed');
      await reply.closed;
      await session.caughtUp();
      expect(session.events.at(-1).change.run.problem.code).toBe(ProblemCode.MODEL_STALLED);
    });

    test('cancelling the wait ends the run with its error, and keeps an input sent meanwhile', async () => {
      world.configure({ retry: { baseDelayMs: 600_000, maxDelayMs: 600_000 } });
      const session = await world.converse();
      world.model.failWith({ status: 529, message: 'Overloaded' });
      const task = await session.send('try');
      await session.retryWait();
      const meanwhile = await session.send('meanwhile');
      const cancel = () =>
        session.call(({ runs }) => runs.cancelRetry({ sessionId: session.id, runId: task.runId }));
      await cancel();

      expect(await task.result()).toMatchObject({
        outcome: 'failed',
        problem: expect.stringContaining('Overloaded'),
      });
      await expect(cancel()).rejects.toMatchObject(conflict);
      world.model.replyWith('Now');
      await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
      expect(await meanwhile.result()).toEqual({ outcome: 'completed', answer: 'Now' });
    });

    test('a stop ends the wait at once', async () => {
      world.configure({ retry: { baseDelayMs: 600_000, maxDelayMs: 600_000 } });
      const session = await world.converse();
      world.model.failWith({ status: 500 });
      const task = await session.send('try');
      await session.retryWait();
      expect((await session.abort(task)).run.state).toBe(RunState.INTERRUPTED);
    });

    test("an unattended run's wait for a usage limit survives kill -9 of everything", async () => {
      const session = await world.converse();
      world.model.failWith({
        status: 429,
        code: 'subscription_sharing_usage_limit_exceeded',
        retryAfterSeconds: 18_000,
      });
      const task = await session.send('try', { unattended: true });
      const wait = await session.retryWait();
      expect([wait.delayMs, wait.giveUpAt - wait.retryAt]).toEqual([5 * 3_600_000, 7 * 3_600_000]);

      await world.cluster.crashAll();
      await world.cluster.start();
      await session.caughtUp();
      expect(session.session.activeRun).toMatchObject({ state: RunState.WAITING, retry: wait });
      world.model.replyWith('Now');
      await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Now' });
      expect(world.model.requests).toHaveLength(2);
    });

    test('refused reasoning gets one more try without it', async () => {
      const session = await world.converse();
      world.model.callTools([{ name: 'find', arguments: {} }], { reasoning: 'Let me look' });
      world.model.failWith({
        status: 400,
        message: 'messages.1.content.0: Invalid `signature` in `thinking` block',
      });
      world.model.replyWith('Nothing here');
      expect((await session.turn('look')).outcome).toBe('completed');
      expect(world.model.requests.slice(1).map(({ messages }) => messages[1].reasoning)).toEqual([
        'Let me look',
        undefined,
      ]);
    });
  });

  describe('questions', () => {
    const asking = (approvalMode = ApprovalMode.ASK_COMMAND, cwd = world.newDirectory()) =>
      world.converse({ cwd, settings: { approvalMode } });

    test("an edit's approval shows its diff, survives kill -9 of everything, and is recorded", async () => {
      const session = await asking(ApprovalMode.ASK);
      const path = join(session.session.cwd, 'note.txt');
      writeFileSync(path, 'old\n');
      world.model.callTools([
        { name: 'edit', arguments: { path: 'note.txt', oldText: 'old', newText: 'new' } },
      ]);
      world.model.replyWith('Edited');
      const task = await session.send('edit it');
      expect((await task.result()).outcome).toBe('suspended');
      const question = await session.question();
      expect(question.kind.approval.diff).toMatch(/^-old\n\+new$/m);

      await world.cluster.crashAll();
      await world.cluster.start();
      expect(readFileSync(path, 'utf8')).toBe('old\n');
      await session.answer(question, approve());
      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Edited' });
      expect(readFileSync(path, 'utf8')).toBe('new\n');
      expect(session.entries[2].body.kind.answeredQuestion).toEqual({
        question,
        answer: { kind: approve() },
        answeredBy: 'owner',
      });
    });

    test('an approved edit asks again if its file has changed, so that it does only what was shown', async () => {
      const session = await asking(ApprovalMode.ASK);
      const path = join(session.session.cwd, 'note.txt');
      writeFileSync(path, 'old\n');
      world.model.callTools([
        { name: 'edit', arguments: { path: 'note.txt', oldText: 'old', newText: 'theirs' } },
      ]);
      world.model.replyWith('Written');
      const task = await session.send('write it');
      const first = await session.question();

      writeFileSync(path, 'mine\nold\n');
      await session.answer(first, approve());

      expect((await task.result()).outcome).toBe('suspended');
      const second = await session.question();
      expect(second.kind.approval).toMatchObject({
        reason: 'The file has changed since this call was approved.',
        diff: expect.stringMatching(/^ mine\n-old\n\+theirs$/m),
      });
      expect(readFileSync(path, 'utf8')).toBe('mine\nold\n');
      await session.answer(second, approve());
      expect((await task.result()).outcome).toBe('completed');
      expect(readFileSync(path, 'utf8')).toBe('mine\ntheirs\n');
    });

    test("a denial's reason and a clarification's answer reach the model", async () => {
      const session = await asking();
      world.model.callTools([
        bash('touch denied'),
        { name: 'ask_user', arguments: { question: 'Which colour?' } },
      ]);
      world.model.replyWith('Green it is');
      const task = await session.send('paint');
      await session.answer(await session.question(), { $case: 'deny', deny: 'no new files' });
      const clarification = await session.question();
      expect(clarification.kind.clarification.question).toBe('Which colour?');
      await expect(session.answer(clarification, approve())).rejects.toThrow('in words');
      await session.answer(clarification, { $case: 'text', text: 'Green' });

      expect((await task.result()).outcome).toBe('completed');
      expect(texts(world.model.lastRequest).slice(2)).toEqual([
        expect.stringContaining('no new files'),
        'Green',
      ]);
      expect(existsSync(join(session.session.cwd, 'denied'))).toBe(false);
    });

    test('an approval holds once, for the session, or always in that directory', async () => {
      world.model.respondBy(({ messages }) =>
        messages.at(-1).role === 'user' ? { toolCalls: [bash('git version')] } : 'Ran',
      );
      async function asks(session, scope) {
        const task = await session.send('run it');
        if ((await task.result()).outcome === 'completed') return false;
        await session.caughtUp();
        await session.answer(await session.question(), approve(scope));
        expect((await task.result()).outcome).toBe('completed');
        return true;
      }
      const cwd = world.newDirectory();
      const [first, second, third, elsewhere] = await Promise.all(
        [cwd, cwd, cwd, undefined].map((dir) => asking(undefined, dir)),
      );

      expect([
        await asks(first, ApprovalScope.ONCE),
        await asks(first, ApprovalScope.SESSION),
        await asks(first),
      ]).toEqual([true, true, false]);
      expect([await asks(second, ApprovalScope.ALWAYS), await asks(third), await asks(elsewhere)]).toEqual([
        true,
        false,
        true,
      ]);
    });

    test('after an abort and a prompt, the prompt runs and the old approval is refused', async () => {
      const session = await asking();
      world.model.callTools([bash('touch late')]);
      const task = await session.send('do it');
      const question = await session.question();
      await session.abort(task);
      const reply = world.model.holdAfter();
      const instead = await session.send('instead');

      await expect(session.answer(question, approve())).rejects.toMatchObject(conflict);
      reply.release('Fine');
      expect((await instead.result()).outcome).toBe('completed');
      expect(existsSync(join(session.session.cwd, 'late'))).toBe(false);
    });
  });

  describe('the selection', () => {
    const configure = (session, settings) =>
      session.call(({ sessions }) => sessions.configureSession({ sessionId: session.id, settings }));
    const onlyTools = (...names) => ({ toolChoice: { $case: 'tools', tools: { names } } });

    test("is the session's own: the profile only seeds it, and another model gets no foreign reasoning", async () => {
      const session = await world.converse();
      world.model.respondBy(() => ({ reasoning: 'Thinking', text: 'OK' }));
      world.configure({ model: 'fake/thinker:low' });
      await session.turn('one');
      await configure(session, { model: 'fake/thinker:high', ...onlyTools('read', 'grep') });
      await session.turn('two');
      await (await world.converse()).turn('new');

      expect(world.model.requests.map(({ model, effort }) => [model, effort])).toEqual([
        ['coder', undefined],
        ['thinker', 'high'],
        ['thinker', 'low'],
      ]);
      expect(world.model.requests[1].toolNames.sort()).toEqual(['grep', 'read']);
      expect(JSON.stringify(world.model.requests[1].body)).not.toContain('Thinking');
    });

    test('a tool that is not selected does not run', async () => {
      const session = await world.converse({ settings: onlyTools() });
      world.model.callTools([bash('touch sneaked')]);
      world.model.replyWith('Oh');
      await session.turn('try');
      expect(await session.transcript()).toContain('bash: error');
      expect(existsSync(join(session.session.cwd, 'sneaked'))).toBe(false);
    });

    test('a virtual model tries its real ones in order, and once it is gone the last reply decides', async () => {
      world.configure({ virtualModels: { best: ['fake/thinker', 'fake/coder'] } });
      const session = await world.converse({ settings: { model: 'best' } });
      world.model.respondBy(({ model }) => (model === 'thinker' ? { failure: { status: 503 } } : 'OK'));
      await session.turn('one');
      world.configure({ model: 'fake/thinker' });
      await session.turn('two');
      await session.caughtUp();

      expect(world.model.requests.map(({ model }) => model)).toEqual(['thinker', 'coder', 'coder']);
      expect(session.session.selection.model).toBe('fake/coder');
    });

    test('a change of tools and a reload need an idle session, and a reload keeps history, tools and inputs', async () => {
      const session = await world.converse({ settings: onlyTools('read') });
      const reload = () => session.call(({ sessions }) => sessions.reloadSession({ sessionId: session.id }));
      const reply = world.model.holdAfter();
      const task = await session.send('task');
      await reply.reached;
      await session.send('waiting', { submissionId: randomUUID() });
      await expect(configure(session, onlyTools('bash'))).rejects.toMatchObject(conflict);
      await expect(reload()).rejects.toMatchObject(conflict);

      const { session: before } = await session.abort(task);
      world.configure({ approval: 'ask', steeringMode: 'all' });
      expect((await reload()).session).toMatchObject({
        approvalMode: ApprovalMode.ASK,
        queueModes: { steering: QueueMode.ALL },
        selection: { tools: { names: ['read'] } },
        leafId: before.leafId,
        pendingInputs: 1,
        activeRun: undefined,
      });
    });
  });

  test("the list of models goes by the runner's keys, and embedded by the caller's", async () => {
    const { providers } = world.model.config;
    const keyless = { api: 'openai-compatible', baseUrl: providers.fake.baseUrl, apiKeyEnv: 'OTHER_KEY' };
    world.configure({
      providers: { ...providers, other: { ...keyless, models: { big: { contextWindow: 5000 } } } },
      virtualModels: { any: ['other/big', 'fake/coder'] },
    });
    const list = async (env) => {
      const { models } = (await world.cluster.cli(['models', '--json'], { env })).json;
      return Object.fromEntries(models.map((model) => [model.name, model]));
    };
    const withKeys = await list({ OTHER_KEY: 'key', ANTHROPIC_API_KEY: 'key' });
    const isLocal = mode === 'embedded';
    expect(withKeys['other/big'].ready).toBe(isLocal);
    expect(Object.keys(withKeys).some((name) => name.startsWith('anthropic/'))).toBe(isLocal);

    const without = await list({});
    expect(without).toMatchObject({
      'fake/coder': { ready: true, isDefault: true, problem: null, prices: { inputUsd: 1, outputUsd: 10 } },
      'other/big': {
        ready: false,
        isDefault: false,
        contextWindow: 5000,
        prices: null,
        problem: expect.stringContaining('OTHER_KEY'),
      },
      any: {
        ready: true,
        members: ['other/big', 'fake/coder'],
        contextWindow: without['fake/coder'].contextWindow,
      },
      demo: { ready: true },
    });
    const page = (cursor) => world.link.call(({ profiles }) => profiles.listModels({ limit: 2, cursor }));
    expect((await page((await page('')).nextCursor)).models[0].name).toBe(Object.keys(without).toSorted()[2]);
  });
});
