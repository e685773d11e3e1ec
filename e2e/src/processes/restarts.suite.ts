import { randomUUID } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ApprovalMode, ApprovalScope, RunState, SessionKind } from '@coppice/protocol';
import { findTool } from '@coppice/testing';
import { expect } from 'vitest';
import { scriptAcrossCrash } from '../craft/codemode.suite';
import { respondByPrompt, results, task, touch } from '../support/agent-script';
import { startBeacon } from '../support/beacon';
import { eventually } from '../support/eventually';
import { watchUnrulyServer } from '../support/mcp/servers';
import { makeRepository } from '../support/repository';
import { EVERYTHING, useSharedCrashes } from '../support/shared-crash';
import {
  isSummaryRequest,
  smallWindowConfig,
  tokensIn,
  TOO_LONG,
  WINDOW_TOKENS,
} from '../support/small-window';

const approve = () => ({ $case: 'approve', approve: ApprovalScope.ONCE });
const texts = (request) => request.messages.map(({ text }) => text);
const words = (tokens) => 'and so on, '.repeat(Math.ceil((tokens * 4) / 11));

/** What is stored, waiting or under way when a process is killed. */
export function testRestarts(shared, mode) {
  const testCrash = useSharedCrashes(shared);

  testCrash(
    EVERYTHING,
    'a script of 50 calls, with an approval and kill -9, makes each change once',
    scriptAcrossCrash,
  );

  testCrash(
    EVERYTHING,
    'a task is done in a repository, and its session outlives kill -9 of every process',
    async (world, crash) => {
      const { cluster, model, profile } = world;
      const cli = (args, options) => cluster.cli(['--profile', profile, ...args], options);
      const cwd = makeRepository(world.newDirectory());
      model.callTools([{ name: 'read', arguments: { path: 'sum.js' } }]);
      model.callTools([
        { name: 'edit', arguments: { path: 'sum.js', oldText: 'a - b;\n', newText: 'a + b;\n' } },
      ]);
      model.callTools([{ name: 'bash', arguments: { command: 'node sum.test.js' } }]);
      model.replyWith('It subtracted. Now it adds, and the test passes.');

      const first = await cli(['chat', '--json', '--approval', 'auto', 'Fix the failing test'], {
        cwd,
      });
      expect(first.json).toMatchObject({
        outcome: 'completed',
        answer: 'It subtracted. Now it adds, and the test passes.',
      });
      expect(readFileSync(join(cwd, 'sum.js'), 'utf8')).toBe('exports.sum = (a, b) => a + b;\r\n');
      const before = model.lastRequest;
      expect(before.messages[2].text).toContain('a - b');
      expect(before.messages[6].text).toContain('sum is right');
      expect(before.instructions).toContain('\n\nTest with `node sum.test.js`.');

      await crash();
      model.replyWith('sum.js');
      const second = await cli([
        'chat',
        '--json',
        '--session',
        first.json.sessionId,
        'Which file did you change?',
      ]);

      expect(second.json).toMatchObject({
        sessionId: first.json.sessionId,
        outcome: 'completed',
        answer: 'sum.js',
      });
      expect(model.lastRequest.body.tools).toEqual(before.body.tools);
      expect(model.lastRequest.body.messages).toEqual([
        ...before.body.messages,
        { role: 'assistant', content: first.json.answer },
        { role: 'user', content: 'Which file did you change?' },
      ]);
      const shown = await cli(['session', 'show', '--json', first.json.sessionId]);
      expect(shown.json).toMatchObject({
        cwd,
        status: 'idle',
        counts: { userMessages: 2, assistantMessages: 5, toolCalls: 3, toolResults: 3 },
      });
    },
  );

  testCrash(
    EVERYTHING,
    'an acknowledged input survives kill -9, and is delivered once however often its key is sent',
    async (world, crash) => {
      const session = await world.converse();
      const busy = world.model.holdAfter('Working');
      world.model.respondBy(({ prompt }) => `Answer to ${prompt}`);
      const keys = [randomUUID(), randomUUID()];
      const sendBoth = async () => [
        await session.send('one', { submissionId: keys[0] }),
        await session.send('two', { submissionId: keys[1] }),
      ];
      await sendBoth();
      await busy.reached;

      await crash();
      const [, second] = await sendBoth();
      expect(await second.result()).toEqual({ outcome: 'completed', answer: 'Answer to two' });
      await sendBoth();
      expect(await session.transcript()).toEqual([
        'user: one',
        'model: Answer to one',
        'user: two',
        'model: Answer to two',
      ]);
    },
  );

  testCrash(
    EVERYTHING,
    'a stopped reply keeps its text across a restart, and the model is told',
    async (world, crash) => {
      const session = await world.converse();
      const reply = world.model.holdAfter('The first half');
      const task = await session.send('explain');
      await session.streamed('The first half');
      await session.abort(task);
      await reply.closed;
      expect(await task.result()).toEqual({ outcome: 'interrupted', answer: 'The first half' });

      await crash();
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
    },
  );

  testCrash(
    EVERYTHING,
    "an edit's approval shows its diff, survives kill -9 of everything, and is recorded",
    async (world, crash) => {
      const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK } });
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

      await crash();
      expect(readFileSync(path, 'utf8')).toBe('old\n');
      await session.answer(question, approve());
      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Edited' });
      expect(readFileSync(path, 'utf8')).toBe('new\n');
      expect(session.entries[2].body.kind.answeredQuestion).toEqual({
        question,
        answer: { kind: approve() },
        answeredBy: 'owner',
      });
    },
  );

  testCrash(
    EVERYTHING,
    "an unattended run's wait for a usage limit survives kill -9 of everything",
    async (world, crash) => {
      const session = await world.converse();
      world.model.failWith({
        status: 429,
        code: 'subscription_sharing_usage_limit_exceeded',
        retryAfterSeconds: 18_000,
      });
      const task = await session.send('try', { unattended: true });
      const wait = await session.retryWait();
      expect([wait.delayMs, wait.giveUpAt - wait.retryAt]).toEqual([5 * 3_600_000, 7 * 3_600_000]);

      await crash();
      await session.caughtUp();
      expect(session.session.activeRun).toMatchObject({ state: RunState.WAITING, retry: wait });
      world.model.replyWith('Now');
      await session.call(({ runs }) => runs.continueSession({ sessionId: session.id }));
      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Now' });
      expect(world.model.requests).toHaveLength(2);
    },
  );

  testCrash(
    EVERYTHING,
    "an agent's approval shows in its parent, and all survives a crash with no agent doubled",
    async (world, crash) => {
      respondByPrompt(world.model, { top: [task('child')], child: [touch('made')] });
      const session = await world.converse({ settings: { approvalMode: ApprovalMode.ASK } });
      const sent = await session.send('top');
      const question = await session.question();
      expect(question).toMatchObject({
        agentSessionId: session.session.activeRun.agents[0].sessionId,
        kind: { approval: { subject: 'touch made' } },
      });
      expect(await sent.result()).toMatchObject({ outcome: 'suspended' });

      await crash();
      await session.answer(question, { $case: 'approve', approve: ApprovalScope.ONCE });
      expect(await sent.result()).toMatchObject({
        outcome: 'completed',
        answer: expect.stringMatching(/^top\(child\(/),
      });
      expect(existsSync(join(session.session.cwd, 'made'))).toBe(true);
      expect(world.model.requests.filter(({ prompt }) => prompt === 'child')).toHaveLength(2);
    },
  );

  testCrash(
    EVERYTHING,
    "a schedule's tick begins a background session, never beside the last, and goes on after a crash",
    async (world, crash) => {
      const { profile } = world;
      const EVERY_SECOND = '* * * * * *';
      const cli = (...args) => world.cluster.cli(['schedule', '--profile', profile, ...args]);
      const current = async () =>
        (await world.link.call(({ schedules }) => schedules.listSchedules({ profile }))).schedules[0];
      const sessionsIn = async (cwd, kinds = [SessionKind.SCHEDULED]) =>
        (await world.link.call(({ sessions }) => sessions.listSessions({ profile, cwd, kinds }))).sessions;

      const cwd = world.newDirectory();
      const held = world.model.holdAfter('Looking');
      world.model.respondBy(() => ({ text: 'Again' }));
      const flags = ['--cron', EVERY_SECOND, '--time-zone', 'Asia/Tokyo', '--cwd', cwd, '--tools', 'read'];
      expect((await cli('add', 'audit', ...flags, 'look around')).stdout).toMatch(
        /runs next at .* Asia\/Tokyo/,
      );
      await held.reached;
      expect(world.model.lastRequest).toMatchObject({ prompt: 'look around', toolNames: ['read'] });

      await eventually(async () => (await current()).skippedTicks >= 2);
      expect(await sessionsIn(cwd)).toMatchObject([{ title: expect.stringMatching(/^audit, 20\d\d-/) }]);
      expect(await sessionsIn(cwd, [SessionKind.CHAT])).toEqual([]);
      expect((await cli('list')).stdout).toMatch(/audit skipped \d+ ticks/);
      held.release('.');
      await eventually(async () => (await sessionsIn(cwd)).length >= 2);

      await crash();
      const before = (await sessionsIn(cwd)).length;
      await eventually(async () => (await sessionsIn(cwd)).length > before);
      expect((await cli('remove', 'audit', '--json')).json).toMatchObject({ name: 'audit', cwd });
      expect(await current()).toBeUndefined();
      await eventually(async () => (await sessionsIn(cwd)).every(({ activeRun }) => !activeRun));
    },
  );

  testCrash(
    'compactor',
    'a compactor that is killed mid-summary costs a try, and the turn completes',
    async (world, crash) => {
      world.configure(smallWindowConfig(world.model));
      world.model.respondBy((request) => {
        if (tokensIn(request) > WINDOW_TOKENS) return TOO_LONG;
        return isSummaryRequest(request) ? 'SUMMARY' : 'Yes';
      });
      const session = await world.converse();
      expect(await session.turn(words(5000))).toMatchObject({ outcome: 'completed' });
      const held = world.model.holdAfter('LOST');
      const sent = await session.send(words(5000));
      expect(isSummaryRequest(await held.reached)).toBe(true);
      await crash();

      expect(await sent.result()).toMatchObject({ outcome: 'completed' });
      expect((await session.transcript()).filter((line) => line === 'compaction')).toHaveLength(1);
      expect(texts(world.model.lastRequest).join('\n')).not.toContain('LOST');
    },
  );

  testCrash(
    'turn-runner',
    'a run whose runner is killed mid-stream goes on, and watchers drop the old text',
    async (world, crash) => {
      const session = await world.converse();
      world.model.holdAfter('A reply that is lost');
      const again = world.model.holdAfter('Fixed');
      const task = await session.send('fix the build');
      await session.streamed('lost');
      await crash();

      await session.streamed('Fixed');
      expect(session.draft).toBe('Fixed');
      again.release();
      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'Fixed' });
      expect(await session.transcript()).toEqual(['user: fix the build', 'model: Fixed']);
    },
  );

  testCrash(
    'workspace-host',
    'a command dies with its killed host, gets an unknown outcome, and is not run again',
    async (world, crash) => {
      const session = await world.converse();
      const command = await startBeacon();
      world.model.callTools([command.call]);
      world.model.replyWith('I will check');
      const task = await session.send('deploy');
      await command.started;
      await crash();

      await command.gone;
      expect((await task.result()).outcome).toBe('completed');
      expect(await session.transcript()).toEqual([
        'user: deploy',
        'calls: bash',
        'bash: outcome-unknown',
        'model: I will check',
      ]);
      expect(command.starts).toBe(1);
    },
  );

  if (findTool('bwrap'))
    testCrash(
      'workspace-host',
      "a command's question about a domain goes with its killed host",
      async (world, crash) => {
        const session = await world.converse({ settings: { approvalMode: ApprovalMode.SANDBOX } });
        // No name is looked up before it is allowed.
        world.model.callTools([{ name: 'bash', arguments: { command: 'curl -s http://shop.test' } }]);
        world.model.replyWith('I will check');
        await session.send('fetch');
        await session.question();
        await crash();

        await eventually(async () => (await session.transcript()).at(-1) === 'model: I will check');
        expect(await session.transcript()).toContain('bash: outcome-unknown');
      },
    );

  testCrash(
    'workspace-host',
    'a job dies with its killed host, and its session is told',
    async (world, crash) => {
      const session = await world.converse();
      const job = await startBeacon({ background: true });
      world.model.callTools([job.call]);
      world.model.replyWith('Serving');
      await session.turn('serve');
      await job.started;
      await session.until(() => session.events.some(({ change }) => change.session?.jobs.length === 1));
      await crash();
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
    },
  );

  testCrash(
    'workspace-host',
    "an MCP server inherits no secret and dies with its host; its call isn't rerun, and requests begin as before",
    async (world, crash) => {
      const { model } = world;
      const server = await watchUnrulyServer();
      const env = { GIVEN: '${USUAL}/${NOT_SET:-fallback}' };
      world.configure({ mcpServers: { shop: { ...server.config, env, timeoutSeconds: 600 } } });
      const scriptCalls = (...names) => {
        for (const name of names) model.callTools([{ name: `mcp__shop__${name}`, arguments: {} }]);
        model.replyWith('Done');
      };
      const start = ({ instructions, body }) => instructions + JSON.stringify(body.tools);
      const session = await world.converse();
      scriptCalls('env');
      expect(await session.turn('Go')).toEqual({ outcome: 'completed', answer: 'Done' });
      const [environment] = results(model.lastRequest);
      expect(environment).toMatch(/^\{/);
      expect(JSON.parse(environment)).toMatchObject({ USUAL: 'inherited', GIVEN: 'inherited/fallback' });
      expect(environment).not.toMatch(/COPPICE_|provider-key/);
      const before = start(model.lastRequest);
      expect(before).toContain('This is process');
      expect(model.lastRequest.body.tools.at(-1).function.parameters).toEqual({
        type: 'object',
        properties: { id: { type: 'string' } },
      });

      scriptCalls('hang', 'count');
      const sent = await session.send('Go');
      await server.until(() => server.seen.hangs === 1);
      await crash(server.until(() => server.seen.ends === 1));
      expect(await sent.result()).toMatchObject({ outcome: 'completed' });
      expect(results(model.lastRequest).slice(1)).toEqual([expect.stringContaining('Outcome unknown'), '1']);
      expect(server.seen.hangs).toBe(1);
      expect(start(model.lastRequest)).toBe(before);
    },
  );

  testCrash(
    'gateway',
    "a watch goes on across the gateway's death mid-reply, with no gap and no repeat",
    async (world, crash) => {
      const session = await world.converse();
      const reply = world.model.holdAfter({ text: ['one ', 'two '] });
      // Embedded, the runner dies too, and the reply is asked for again.
      if (mode === 'embedded') world.model.replyWith('one two three');
      const task = await session.send('count');
      await session.streamed('two');
      await crash();
      reply.release('three');

      expect(await task.result()).toEqual({ outcome: 'completed', answer: 'one two three' });
      expect(await session.transcript()).toEqual(['user: count', 'model: one two three']);
      expect('one two three'.startsWith(session.draft)).toBe(true);
    },
  );
}
