import { randomUUID } from 'node:crypto';
import { owedRuns } from '@coppice/bus';
import { ApprovalMode, ApprovalScope, Outcome, ProblemCode, RunState, ToolStatus } from '@coppice/protocol';
import { describe, expect, test } from 'vitest';
import { newSession, openStore, sessionOn, useStore } from '../../test/test-store';

const { ASK, AUTO } = ApprovalMode;
const HOUR_MS = 3_600_000;
const store = useStore('postgres');

const ask = (callId, kind) => ({ $case: 'ask', ask: { id: randomUUID(), callId, kind } });
const approval = (subject, rest = {}) => ({
  $case: 'approval',
  approval: { toolName: 'bash', subject, reason: 'No rule allows this command.', ...rest },
});
const clarification = (question) => ({ $case: 'clarification', clarification: { question } });
const outage = () => ({
  $case: 'waitToRetry',
  waitToRetry: {
    attempt: 4,
    delayMs: HOUR_MS,
    retryAt: new Date(Date.now() + HOUR_MS),
    giveUpAt: new Date(Date.now() + 12 * HOUR_MS),
    cause: { code: ProblemCode.MODEL_UNAVAILABLE, message: 'Down.', retryable: true },
  },
});

const runOf = async (session) => (await session.read()).activeRun;
const configure = ({ sessionId }, settings) => store.sessions.configureSession({ sessionId, settings });

async function begin(request = {}) {
  const session = await newSession(store, { settings: { model: 'fake/coder', approvalMode: ASK } });
  await session.send('go', request);
  return session;
}

/** An execution in which the model makes one call, and that call asks. */
async function asks(session, kind) {
  const execution = await session.claim();
  await execution.call('a');
  return (await execution.commit([], ask('a', kind))).view;
}

async function spawn(parent) {
  const execution = await parent.claim();
  await execution.call('task');
  const tasks = [{ callId: 'task', prompt: 'look' }];
  const { view } = await execution.commit([], { $case: 'spawn', spawn: { tasks } });
  const agent = sessionOn(store, view.run.agents[0].sessionId);
  while (!(await agent.read().catch(() => undefined)));
  return agent;
}

describe('a change of the approval mode', () => {
  test('withdraws a waiting approval, whose call stays open and unapproved', async () => {
    const session = await begin();
    const { run } = await asks(session, approval('ls'));
    await configure(session, { approvalMode: ASK });
    expect((await runOf(session)).question).toEqual(run.question);

    const changed = await configure(session, { approvalMode: AUTO });
    expect(changed.session.activeRun).toMatchObject({ state: RunState.QUEUED, question: undefined });
    const answer = { kind: { $case: 'approve', approve: ApprovalScope.ONCE } };
    await expect(
      store.runs.answerQuestion({ sessionId: session.sessionId, questionId: run.question.id, answer }),
    ).rejects.toMatchObject({ code: ProblemCode.CONFLICT });
    expect((await session.claim()).view).toMatchObject({
      session: { approvalMode: AUTO },
      openCalls: [{ id: 'a', approved: false }],
    });
  });

  test('leaves a clarification open', async () => {
    const session = await begin();
    const { run } = await asks(session, clarification('Which?'));
    await configure(session, { approvalMode: AUTO });
    expect(await runOf(session)).toEqual(run);
  });

  test.each([
    ['ask', ask('a', approval('ls'))],
    ['start', { $case: 'startCall', startCall: { callId: 'a', ticket: 'ticket' } }],
  ])('refuses a verdict to %s that was reached under the old mode', async (_, next) => {
    const session = await begin();
    const execution = await session.claim();
    await execution.call('a');
    await configure(session, { approvalMode: AUTO });
    const { view } = await execution.commit([], next, { approvalMode: ASK });
    expect(view.run).toMatchObject({ state: RunState.QUEUED, question: undefined, runningCallId: '' });

    const again = await (await session.claim()).commit([], next, { approvalMode: AUTO });
    expect(again.view.run.question?.callId ?? again.view.run.runningCallId).toBe('a');
  });

  test("withdraws the approval that an agent's agent waits for", async () => {
    const parent = await begin();
    const inner = await spawn(await spawn(parent));
    await asks(inner, approval('ls'));
    while (!(await runOf(parent)).question);

    const { session } = await configure(parent, { approvalMode: AUTO });
    expect(session.activeRun).toMatchObject({ state: RunState.WAITING, question: undefined });
    while ((await runOf(inner)).question);
    expect((await inner.claim()).view.session.approvalMode).toBe(AUTO);
    const { events } = (
      await store.gateway.readEvents({ sessionId: parent.sessionId, cursor: session.cursor })
    ).batch;
    expect(events.filter(({ change }) => change.run?.question)).toEqual([]);
  });
});

describe('an unattended run', () => {
  test('answers for the user without ever being suspended, and lists each question once', async () => {
    const session = await begin({ unattended: true });
    const results = [];
    for (const kind of [approval('rm a', { diff: '-a' }), clarification('Which?'), approval('rm a')]) {
      const { run, entries } = await asks(session, kind);
      expect(run).toMatchObject({ state: RunState.QUEUED, question: undefined });
      results.push(entries.at(-1).body.kind.toolResult);
    }
    await (await session.claim()).answer('Done');

    const denied = {
      status: ToolStatus.DENIED,
      text: expect.stringMatching(/^Denied: .*unattended\. No rule allows/),
    };
    const judged = { status: ToolStatus.OK, text: expect.stringContaining('Use your own judgement') };
    expect(results).toMatchObject([denied, judged, denied]);
    expect(await session.status('go')).toMatchObject({
      outcome: Outcome.COMPLETED,
      run: { unanswered: [{ kind: approval('rm a', { diff: '' }) }, { kind: clarification('Which?') }] },
    });

    await session.send('attended');
    expect((await asks(session, approval('rm a'))).run).toMatchObject({
      state: RunState.WAITING,
      unanswered: [],
    });
  });

  test('keeps its list short, and counts the rest', async () => {
    const session = await begin({ unattended: true });
    const long = 'x'.repeat(100_000);
    await asks(session, approval(long, { rules: [{ toolName: 'bash', commandPrefix: `${long} $` }] }));
    const ids = Array.from({ length: 51 }, (_, index) => `call ${index}`);
    let execution = await session.claim();
    await execution.call(...ids);
    for (const id of ids) {
      await execution.commit([], ask(id, approval(id)));
      execution = await session.claim();
    }
    const { unanswered, unansweredLeftOut } = await runOf(session);
    expect([unanswered.length, unansweredLeftOut]).toEqual([50, 2]);
    expect(unanswered[0].kind.approval).toMatchObject({ subject: `${'x'.repeat(299)}…`, rules: [] });
  });

  test('makes its agents unattended, and has their waits and their questions', async () => {
    const parent = await begin({ unattended: true });
    const agent = await spawn(parent);
    await asks(agent, approval('rm a'));
    const { view } = await (await agent.claim()).commit([], outage());
    while (!(await runOf(parent)).agents[0].outage);
    expect((await runOf(parent)).agents[0].outage).toEqual(view.run.retry);

    await agent.expireLease();
    const execution = await agent.claim();
    while ((await runOf(parent)).agents[0].outage);
    await execution.answer('Found it');
    while ((await runOf(parent)).agents.length > 0);
    expect((await runOf(parent)).unanswered).toMatchObject([
      { callId: 'task', agentSessionId: agent.sessionId, kind: approval('rm a') },
    ]);
  });

  test('stays so when it is continued', async () => {
    const session = await begin({ unattended: true });
    await (await session.claim()).fail('Broken');
    const { run } = await store.runs.continueSession({ sessionId: session.sessionId, runId: randomUUID() });
    expect(run.unattended).toBe(true);
  });
});

describe('the wait for an outage', () => {
  async function waiting(request = {}, extra = {}) {
    const session = await begin({ unattended: true, ...request });
    const { view } = await (await session.claim()).commit([], outage(), extra);
    return { ...session, run: view.run };
  }

  test('holds no runner, outlasts a restart, and wakes one when it is due', async () => {
    const session = await waiting();
    expect(await session.status('go')).toMatchObject({
      outcome: Outcome.UNSPECIFIED,
      run: { state: RunState.WAITING },
    });
    const restarted = await openStore(store.sql, { soleOwner: true });
    try {
      expect(await session.claim()).toBeUndefined();
      let onWoken;
      const woken = new Promise((resolve) => (onWoken = resolve));
      await restarted.bus.consume(
        owedRuns,
        async ({ sessionId }) => sessionId === session.sessionId && onWoken(),
      );
      await session.expireLease();
      await woken;
    } finally {
      await restarted.stop();
    }

    const execution = await session.claim();
    expect(execution.view).toMatchObject({ run: { retry: undefined }, lastOutageWait: session.run.retry });
    expect((await execution.call('a')).view.lastOutageWait).toBeUndefined();
  });

  test('ends with a stop, or with a cancel', async () => {
    expect((await (await waiting()).abort()).run.state).toBe(RunState.INTERRUPTED);
    const { sessionId, run } = await waiting();
    expect((await store.runs.cancelRetry({ sessionId, runId: run.id })).run).toMatchObject({
      state: RunState.FAILED,
      problem: { message: 'Down. The retry was cancelled.' },
    });
  });

  test('is cut short by a continue or another model, and not by another mode', async () => {
    const [continued, switched] = [await waiting(), await waiting()];
    await store.runs.continueSession({ sessionId: continued.sessionId, runId: randomUUID() });
    expect((await continued.claim()).view.run.id).toBe(continued.run.id);

    await configure(switched, { approvalMode: AUTO });
    expect(await switched.claim()).toBeUndefined();
    await configure(switched, { model: 'fake/other' });
    expect((await switched.claim()).view.run.id).toBe(switched.run.id);
  });

  test("doesn't begin once the failed tries have used up the budget", async () => {
    const spent = [{ model: 'fake/coder', usage: { inputTokens: 1, costUsd: 1 } }];
    expect((await waiting({ maxCostUsd: 1 }, { spent })).run).toMatchObject({
      state: RunState.FAILED,
      problem: { code: ProblemCode.COST_LIMIT },
    });
  });
});
