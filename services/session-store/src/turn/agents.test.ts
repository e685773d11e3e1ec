import { ApprovalMode, ProblemCode, RunState, ToolStatus } from '@coppice/protocol';
import { createTestDatabase } from '@coppice/testing';
import { activityOf } from '@coppice/thread';
import { expect, test } from 'vitest';
import { newSession, openStore, sessionOn } from '../../test/test-store';
import { POSTGRES_OPTIONS } from '../database/sql';

async function spawnAgent(store, parent) {
  await parent.send('delegate');
  const execution = await parent.claim();
  await execution.call('task');
  const spawn = { tasks: [{ callId: 'task', prompt: 'look' }] };
  const { view } = await execution.commit([], { $case: 'spawn', spawn });
  const agent = sessionOn(store, view.run.agents[0].sessionId);
  while (!(await agent.read().catch(() => undefined)));
  return agent;
}

test('an agent that finishes just as it is stopped still gives its answer', async () => {
  const database = await createTestDatabase('postgres', POSTGRES_OPTIONS);
  let onInputRead;
  const sql = new Proxy(database.sql, {
    apply(target, _this, args) {
      if (String(args[0]).includes('digest from inputs')) onInputRead?.();
      return target(...args);
    },
  });
  const store = await openStore(sql);
  try {
    const parent = await newSession(store);
    const agent = await spawnAgent(store, parent);
    const working = await agent.claim();

    await parent.abort();
    // The last step gets in line while the parent looks at its agent, and so comes before the parent's stop.
    await new Promise((resolve) => {
      onInputRead = () => {
        onInputRead = undefined;
        resolve(working.answer('Found it'));
      };
    });
    while ((await parent.read()).activeRun);

    const { entries } = await store.sessions.getContext({ sessionId: parent.sessionId });
    expect(entries.flatMap(({ body }) => body.kind.toolResult ?? [])).toMatchObject([
      { status: ToolStatus.OK, text: 'Found it' },
    ]);
  } finally {
    await store.stop();
    await database.close();
  }
});

test("a running agent follows a change of its parent's approval mode, and no commit fails for it", async () => {
  const database = await createTestDatabase('postgres', POSTGRES_OPTIONS);
  const failures = [];
  const batch = (statements) =>
    database.sql.batch(statements).catch((error) => {
      failures.push(error.constraint_name);
      throw error;
    });
  const store = await openStore(
    new Proxy(database.sql, { get: (target, key) => (key === 'batch' ? batch : target[key]) }),
  );
  try {
    const parent = await newSession(store);
    const { sessionId } = parent;
    await store.sessions.configureSession({ sessionId, settings: { approvalMode: ApprovalMode.AUTO } });
    const agent = await spawnAgent(store, parent);
    expect((await agent.read()).approvalMode).toBe(ApprovalMode.AUTO);

    await store.sessions.configureSession({ sessionId, settings: { approvalMode: ApprovalMode.ASK } });
    while ((await agent.read()).approvalMode === ApprovalMode.AUTO);
    expect((await agent.read()).approvalMode).toBe(ApprovalMode.ASK);
    expect(failures).toEqual([]);
  } finally {
    await store.stop();
    await database.close();
  }
});

test('a parent says that its agent waits for the host, for as long as it does', async () => {
  const database = await createTestDatabase('postgres', POSTGRES_OPTIONS);
  const store = await openStore(database.sql);
  try {
    const parent = await newSession(store);
    const agent = await spawnAgent(store, parent);

    const waitForHost = { code: ProblemCode.HOST_OFFLINE };
    await (await agent.claim()).commit([], { $case: 'waitForHost', waitForHost });
    while (!(await parent.read()).activeRun.holdup);
    const { activeRun } = await parent.read();
    expect(activeRun).toMatchObject({ state: RunState.WAITING, holdup: waitForHost });
    expect(activityOf(activeRun)).toBe('An agent is waiting for server');
    // The sweep must go on comparing it with its agents.
    const [row] = await database.sql`select owed_to from runs where session_id = ${parent.sessionId}`;
    expect(row.owed_to).toBe('session-store');

    await agent.claim();
    while ((await parent.read()).activeRun.holdup);
  } finally {
    await store.stop();
    await database.close();
  }
});
