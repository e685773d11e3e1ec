import { randomUUID } from 'node:crypto';
import { allHostLinks, joinHost, owedRuns, profileSessions } from '@coppice/bus';
import { ApprovalScope, Outcome, ProblemCode, RunState, SessionStatus, ToolStatus } from '@coppice/protocol';
import { describe, expect, test, vi } from 'vitest';
import {
  describeEntry,
  newSession,
  openStore,
  PROCEED,
  reply,
  sessionOn,
  useStore,
} from '../../test/test-store';
import { MAX_LOST_EXECUTIONS } from './claim';
import { MAX_MISSED_STARTS } from './step';

const leaseLost = { code: ProblemCode.LEASE_LOST };
const conflict = { code: ProblemCode.CONFLICT };

describe('runs', () => {
  const store = useStore();

  async function running(request?) {
    const session = await newSession(store);
    const { run } = await session.send('go', request);
    return { ...session, runId: run.id, execution: await session.claim() };
  }

  test('a run keeps its first 50 warnings, each once', async () => {
    const { execution, read } = await running();
    const warnings = Array.from({ length: 51 }, (_, index) => `warning ${index}`);
    await execution.commit([reply('', ['a'])], PROCEED, { warnings: warnings.slice(0, 49) });
    await execution.commit([], PROCEED, { warnings: warnings.slice(48) });
    expect((await read()).activeRun.warnings).toEqual(warnings.slice(0, 50));
  });

  describe('leases', () => {
    test('a held run is not to be had, except by a repeat of the same claim', async () => {
      const session = await running();
      expect(await session.claim()).toBeUndefined();
      expect((await session.claim({ executionId: session.execution.view.run.executionId })).lease).toEqual(
        session.execution.lease,
      );
    });

    test('a lease that ran out is good until someone takes over', async () => {
      const session = await running();
      await session.expireLease();
      await session.execution.answer('after a nap');
      expect((await session.status('go')).outcome).toBe(Outcome.COMPLETED);
    });

    test('a renewal prevents the takeover', async () => {
      const session = await running();
      await session.expireLease();
      expect(
        await store.worker.renewLeases({ leases: [session.execution.lease], leaseTtlMs: 600_000 }),
      ).toEqual({ lost: [], stopping: [] });
      expect(await session.claim()).toBeUndefined();
    });

    test('a takeover fences the old execution, and gives its running call an unknown outcome', async () => {
      const session = await running();
      const old = session.execution;
      await old.call('a', 'b');
      await old.start('a');
      await session.expireLease();
      const taker = await session.claim();

      expect(taker.view.openCalls.map(({ id }) => id)).toEqual(['b']);
      await expect(old.result('a')).rejects.toMatchObject(leaseLost);
      await expect(old.start('b')).rejects.toMatchObject(leaseLost);
      expect(
        (await store.worker.renewLeases({ leases: [old.lease, taker.lease], leaseTtlMs: 600_000 })).lost,
      ).toEqual([old.lease]);
      expect(await session.thread()).toEqual(['user: go', 'model: call a, call b', 'a: outcome-unknown']);
    });

    test('lists of sessions hear when a run begins to wait for the host, and when it goes on', async () => {
      const session = await newSession(store);
      await session.send('go');
      const execution = await session.claim();
      const heard = [];
      let onHeard;
      const both = new Promise((resolve) => (onHeard = () => heard.length === 2 && resolve()));
      const listening = await store.bus.subscribe(
        profileSessions((await session.read()).profile),
        (listed) => {
          if (listed.id === session.sessionId) heard.push(listed.activeRun.holdup?.code);
          onHeard();
        },
      );
      await execution.commit([], { $case: 'waitForHost', waitForHost: { code: ProblemCode.HOST_OFFLINE } });
      await session.claim();
      await both;
      await listening.close();
      expect(heard).toEqual([ProblemCode.HOST_OFFLINE, undefined]);
    });

    test('a run that waits for its host is woken by the link, before it is due', async ({
      onTestFinished,
    }) => {
      const session = await newSession(store);
      const { sessionId } = session;
      await session.send('go');
      const execution = await session.claim();
      await execution.commit([], { $case: 'waitForHost', waitForHost: { code: ProblemCode.HOST_OFFLINE } });
      await store.sql`update runs set due_at = now() + interval '1 day' where session_id = ${sessionId}`;
      const response = { index: 0, isLast: true, content: new Uint8Array() };
      const host = await joinHost(store.bus, 'server', async ({ method }) => ({
        outcome:
          method === 'getHostStatus'
            ? { $case: 'response', response }
            : { $case: 'problem', problem: { code: ProblemCode.HOST_OFFLINE } },
      }));
      const enqueued = vi.spyOn(store.bus, 'enqueue');
      onTestFinished(() => (enqueued.mockRestore(), host.close()));

      store.bus.publish(allHostLinks, { linkId: 'link', host: '' });
      await expect
        .poll(() => enqueued.mock.calls, { timeout: 60_000 })
        .toContainEqual([owedRuns, { sessionId, runId: execution.lease.runId }]);
    });

    test('only its holder can give a run up, or a refused claimant while nobody holds it', async () => {
      const session = await newSession(store);
      const { run } = await session.send('go');
      const giveUp = (lease) => store.worker.giveUpRun({ lease, problem: { message: 'Refused' } });
      const lost = { code: ProblemCode.LEASE_LOST };
      const first = await session.claim();
      const unclaimed = { ...first.lease, epoch: 0 };
      await expect(giveUp(unclaimed)).rejects.toMatchObject(lost);
      await first.commit([], { $case: 'handOver', handOver: true });
      await expect(giveUp(first.lease)).rejects.toMatchObject(lost);
      await expect(giveUp({ ...unclaimed, runId: randomUUID() })).rejects.toMatchObject(lost);

      await giveUp(unclaimed);
      expect((await session.status('go')).run).toMatchObject({
        id: run.id,
        state: RunState.FAILED,
        problem: { message: 'Refused' },
      });
    });

    test('a step that is sent again is applied once, and gets the same entries', async () => {
      const session = await running();
      const step = {
        lease: session.execution.lease,
        step: 1,
        knownLeafId: 1,
        entries: [{ kind: reply('', ['a']) }],
        next: PROCEED,
      };
      const first = await store.worker.commitStep(step);
      expect((await store.worker.commitStep(step)).view.entries).toEqual(first.view.entries);
      expect(await session.thread()).toEqual(['user: go', 'model: call a']);
    });

    test('a run that keeps losing its runner is interrupted, and the session takes prompts', async () => {
      const session = await running();
      let { execution } = session;
      for (let lost = 1; lost <= MAX_LOST_EXECUTIONS; lost++) {
        await execution.call('killer');
        await execution.start('killer');
        await session.expireLease();
        execution = await session.claim();
      }
      expect(execution).toBeUndefined();
      expect(await session.status('go')).toMatchObject({
        outcome: Outcome.INTERRUPTED,
        run: { problem: { code: ProblemCode.ABANDONED } },
      });
      expect((await session.send('again')).run.state).toBe(RunState.QUEUED);
    });

    test('a call on the host outlasts many runners, but not endlessly', async () => {
      const session = await running();
      await session.execution.call('long');
      await session.execution.start('long', 'ticket');
      let takeovers = 0;
      for (await session.expireLease(); await session.claim(); await session.expireLease()) takeovers++;
      expect(takeovers).toBe(19);
      expect((await session.status('go')).run.problem.code).toBe(ProblemCode.ABANDONED);
    });

    test('a run fails once its call has missed its start too often in a row', async () => {
      const { execution, ...session } = await running();
      const miss = async (id, times) => {
        for (let missed = 0; missed < times; missed++) {
          await execution.start(id, 'ticket');
          await execution.commit([], PROCEED, { callNotStarted: true });
        }
      };
      await execution.call('a', 'b');
      await miss('a', MAX_MISSED_STARTS - 1);
      await execution.result('a');
      await miss('b', MAX_MISSED_STARTS);
      expect((await session.status('go')).run).toMatchObject({
        state: RunState.FAILED,
        problem: { code: ProblemCode.UNAVAILABLE, message: expect.stringContaining('took over 4 seconds') },
      });
      expect((await session.thread()).slice(2)).toEqual(['a: ok', 'b: not-run']);
    });

    test("an edit that was told to write isn't made again, though a new host has no trace of it", async () => {
      const { execution, ...session } = await running();
      await execution.call('edit');
      await execution.start('edit', 'ticket');
      const changes = [{ path: 'notes', unrecorded: 'it is ignored' }];
      await execution.commit([], { $case: 'planChanges', planChanges: { changes } });
      await execution.commit([], PROCEED, { callNotStarted: true });
      expect((await session.thread()).slice(2)).toEqual(['edit: outcome-unknown']);
    });

    test("a call's planned changes outlast a stop and gc, and an unknown outcome keeps them", async () => {
      const { execution, sessionId, ...session } = await running();
      const put = async (text) => {
        async function* upload() {
          yield { profile: 'default' };
          yield { chunk: Buffer.from(text) };
        }
        return (await store.blobs.putBlob(upload())).blob;
      };
      const change = { path: 'notes', before: await put('old notes'), after: await put('new notes') };
      await execution.call('edit');
      await execution.start('edit', 'ticket');
      await session.abort();
      await execution.commit([], { $case: 'planChanges', planChanges: { changes: [change] } });
      await store.sql`update blobs set written_at = now() - interval '1 day'`;
      await store.gc.reclaimStorage({ apply: true, writeGraceMinutes: 1 });
      await execution.commit([], PROCEED, { callLost: true });

      // The write may not have happened, so neither version is someone else's.
      expect((await store.worker.planRewind({ sessionId, entryId: 0 })).files).toMatchObject([
        { change, expected: [change.after.sha256, change.before.sha256] },
      ]);
      const held =
        await store.sql`select from blob_references where session_id = ${sessionId} and entry_id is null`;
      expect(held).toHaveLength(0);
    });

    test('progress and clean handovers cost no tries', async () => {
      const session = await running();
      let { execution } = session;
      for (let round = 0; round < 2 * MAX_LOST_EXECUTIONS; round++) {
        await execution.call('a');
        await execution.result('a');
        await session.expireLease();
        execution = await session.claim();
      }
      for (let round = 0; round < 2 * MAX_LOST_EXECUTIONS; round++) {
        await execution.commit([], { $case: 'handOver', handOver: true });
        execution = await session.claim();
      }
      await execution.answer('done');
      expect((await session.status('go')).outcome).toBe(Outcome.COMPLETED);
    });

    test('a restart a day later interrupts the run instead of resuming it', async () => {
      const session = await running();
      await session.expireLease('1 day');
      await (await openStore(store.sql, { soleOwner: true })).stop();
      expect(await session.claim()).toBeUndefined();
      expect((await session.status('go')).run.problem.message).toMatch(/no runner for more than 12 hours/);
    });

    test('the sweep announces a run whose lease has run out', async () => {
      const session = await running();
      const other = await openStore(store.sql);
      const announced = new Promise(
        (resolve) =>
          void other.bus.consume(
            owedRuns,
            async (owed) => void (owed.runId === session.runId && resolve(owed)),
          ),
      );
      await session.expireLease();
      expect(await announced).toEqual({ sessionId: session.sessionId, runId: session.runId });
      await other.stop();
    });
  });

  describe('stopping', () => {
    test('gives each open call one result, holds the queue and starts nothing', async () => {
      const session = await running();
      await session.execution.call('a', 'b', 'c');
      await session.execution.result('a');
      await session.send('waiting');
      expect((await session.abort()).run).toMatchObject({ state: RunState.RUNNING, stopRequested: true });
      expect(
        (await store.worker.renewLeases({ leases: [session.execution.lease], leaseTtlMs: 600_000 })).stopping,
      ).toHaveLength(1);

      expect((await session.execution.start('b')).view.run.state).toBe(RunState.INTERRUPTED);
      expect((await session.thread()).slice(2)).toEqual(['a: ok', 'b: not-run', 'c: not-run', 'runCutShort']);
      expect(await session.read()).toMatchObject({
        status: SessionStatus.IDLE,
        queuesHeld: true,
        pendingInputs: 1,
      });
    });

    test('a prompt between the stop and its settling is not stranded', async () => {
      const session = await running();
      await session.abort();
      await session.send('next');
      await session.execution.commit([], PROCEED);
      expect((await session.status('next')).run.state).toBe(RunState.QUEUED);
    });

    test('a late stop leaves the next run alone', async () => {
      const session = await running();
      await session.send('next');
      await session.execution.answer('done');
      expect((await session.abort({ runId: session.runId })).run.state).toBe(RunState.COMPLETED);
      expect((await session.read()).activeRun).toMatchObject({
        state: RunState.QUEUED,
        stopRequested: false,
      });
    });

    test('what was stopped never resumes, even if its runner died first', async () => {
      const session = await running();
      await session.abort();
      await session.expireLease();
      expect(await session.claim()).toBeUndefined();
      expect((await session.status('go')).run.problem.code).toBe(ProblemCode.STOPPED);
    });

    test('continue takes up work that was cut short, once for each id, and refuses finished work', async () => {
      const session = await running();
      await session.execution.fail('broken');
      const request = { sessionId: session.sessionId, runId: randomUUID() };
      await store.runs.continueSession(request);
      await (await session.claim()).answer('done');
      expect((await store.runs.continueSession(request)).run.state).toBe(RunState.COMPLETED);
      await expect(store.runs.continueSession({ ...request, runId: randomUUID() })).rejects.toMatchObject(
        conflict,
      );
    });

    test('continued work keeps its limits', async () => {
      const session = await newSession(store);
      await session.send('go', { maxSteps: 7, maxCostUsd: 0.5 });
      for (let failures = 0; failures < 2; failures++) {
        await (await session.claim()).fail('The provider is down');
        const { run } = await store.runs.continueSession({
          sessionId: session.sessionId,
          runId: randomUUID(),
        });
        expect(run).toMatchObject({ maxSteps: 7, maxCostUsd: 0.5 });
      }
    });

    test('a step limit fails the run once the last allowed reply has its results', async () => {
      const session = await running({ maxSteps: 1 });
      await session.execution.call('a');
      expect((await session.execution.result('a')).view.run).toMatchObject({
        state: RunState.FAILED,
        problem: { code: ProblemCode.STEP_LIMIT },
      });
    });
  });

  describe('questions', () => {
    const rule = { toolName: 'bash', commandPrefix: 'npm test', path: '' };

    async function suspended() {
      const session = await running();
      await session.execution.call('a');
      await session.execution.commit([], {
        $case: 'ask',
        ask: { id: 'q', callId: 'a', kind: { $case: 'approval', approval: { rules: [rule] } } },
      });
      return {
        ...session,
        answer: (kind) =>
          store.runs.answerQuestion({ sessionId: session.sessionId, questionId: 'q', answer: { kind } }),
      };
    }

    test('a suspended run holds no runner, and goes on when it is approved', async () => {
      const session = await suspended();
      expect((await session.send('behind it')).outcome).toBe(Outcome.SUSPENDED);
      expect(await session.claim()).toBeUndefined();

      const approval = { $case: 'approve', approve: ApprovalScope.SESSION };
      await session.answer(approval);
      await session.answer(approval);
      await expect(session.answer({ $case: 'deny', deny: '' })).rejects.toMatchObject(conflict);
      const { view } = await session.claim();
      expect(view).toMatchObject({
        openCalls: [{ id: 'a', approved: true }],
        session: { approvalRules: [rule] },
      });
      expect(await session.thread()).toEqual(['user: go', 'model: call a', 'answeredQuestion']);
    });

    test('after an abort and a prompt, the old approval is refused and the prompt runs', async () => {
      const session = await suspended();
      expect((await session.abort()).run.state).toBe(RunState.INTERRUPTED);
      await session.send('instead');
      await expect(session.answer({ $case: 'approve', approve: ApprovalScope.ONCE })).rejects.toMatchObject(
        conflict,
      );
      expect((await session.claim()).view.entries.map(describeEntry).slice(2)).toEqual([
        'a: not-run',
        'runCutShort',
        'user: instead',
      ]);
    });
  });

  test('warnings add up over the steps of a run, each once', async () => {
    const { execution } = await running();
    await execution.commit([], PROCEED, { warnings: ['a', 'b'] });
    await execution.commit([], PROCEED);
    const { view } = await execution.answer('done', { warnings: ['b', 'c', 'c'] });
    expect(view.run.warnings).toEqual(['a', 'b', 'c']);
  });

  test('a loop is counted across runners, and anew after steering', async () => {
    const session = await running();
    const repeat = async (times) => {
      for (let round = 0; round < times; round++) {
        await session.execution.call('a');
        const failure = { callId: 'a', status: ToolStatus.ERROR };
        await session.execution.commit([{ $case: 'toolResult', toolResult: failure }], PROCEED);
      }
    };
    await repeat(7);
    await session.steer('keep trying');
    await repeat(1 + 4);
    await session.expireLease();
    session.execution = await session.claim();
    await repeat(3);
    expect((await session.read()).activeRun.state).toBe(RunState.RUNNING);
    await repeat(1);

    const { run } = await store.runs.getRun({ sessionId: session.sessionId, runId: session.runId });
    expect(run).toMatchObject({ state: RunState.FAILED, problem: { code: ProblemCode.LOOP_DETECTED } });
    expect((await session.thread()).filter((line) => line === 'note')).toHaveLength(2);
  });

  test('a runner is sent only the entries and the instructions that it lacks', async () => {
    const session = await running();
    const { instructionsRevision } = await session.execution.answer('one', { instructions: 'Be brief.' });
    await session.send('more');

    const warm = await session.claim({ knownLeafId: 2, knownInstructionsRevision: instructionsRevision });
    expect([warm.view.entries.map(describeEntry), warm.view.contextReset, warm.instructions]).toEqual([
      ['user: more'],
      false,
      '',
    ]);
    const cold = await sessionOn(store, session.sessionId).claim({
      executionId: warm.view.run.executionId,
      knownLeafId: 99,
    });
    expect([cold.view.entries.length, cold.view.contextReset, cold.instructions]).toEqual([
      3,
      true,
      'Be brief.',
    ]);
  });
});
