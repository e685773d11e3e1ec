import { randomUUID } from 'node:crypto';
import { createLocalBus } from '@coppice/bus';
import { createLocalJobs } from '@coppice/jobs';
import { findHome } from '@coppice/profile/home';
import {
  ApprovalMode,
  BackupStoreServiceDefinition,
  BlobServiceDefinition,
  enumName,
  ExportServiceDefinition,
  GatewayStoreServiceDefinition,
  GcStoreServiceDefinition,
  ImportServiceDefinition,
  InputServiceDefinition,
  Queue,
  QueueMode,
  ResidentServiceDefinition,
  RunServiceDefinition,
  ScheduleServiceDefinition,
  SearchServiceDefinition,
  SessionServiceDefinition,
  StopReason,
  TaskServiceDefinition,
  TokenServiceDefinition,
  ToolStatus,
  TreeServiceDefinition,
  WorkerStoreServiceDefinition,
} from '@coppice/protocol';
import { connectInProcess, silentLogger } from '@coppice/runtime';
import {
  borrowPglite,
  createMigratedDatabase,
  makeTempDir,
  refuseOuterSqlInTransaction,
} from '@coppice/testing';
import { afterAll, beforeAll, vi } from 'vitest';
import { POSTGRES_OPTIONS, startSessionStore } from '../src';
import { migrate } from '../src/database/migrate';
import { MIGRATIONS } from '../src/database/migrations';

/** For what the two may do differently: text search, bytes, times, and the upkeep of tables. */
export const ENGINES = ['postgres', 'pglite'] as const;

export const NEW_SESSION = {
  profile: 'default',
  cwd: '/project',
  settings: { model: 'fake/coder', approvalMode: ApprovalMode.AUTO },
  queueModes: { steering: QueueMode.ONE_AT_A_TIME, followUp: QueueMode.ONE_AT_A_TIME },
};

export async function openStore(sql, { home = findHome({ COPPICE_HOME: makeTempDir() }), ...options } = {}) {
  const bus = createLocalBus(silentLogger);
  const jobs = createLocalJobs({ log: silentLogger, stateDir: makeTempDir() });
  const service = await startSessionStore({ sql, bus, jobs, home, log: silentLogger, ...options });
  const connection = connectInProcess(service.bindings, silentLogger);
  return {
    sql,
    bus,
    home,
    sessions: connection.client(SessionServiceDefinition),
    imports: connection.client(ImportServiceDefinition),
    exports: connection.client(ExportServiceDefinition),
    tree: connection.client(TreeServiceDefinition),
    search: connection.client(SearchServiceDefinition),
    inputs: connection.client(InputServiceDefinition),
    runs: connection.client(RunServiceDefinition),
    blobs: connection.client(BlobServiceDefinition),
    backups: connection.client(BackupStoreServiceDefinition),
    schedules: connection.client(ScheduleServiceDefinition),
    residents: connection.client(ResidentServiceDefinition),
    tasks: connection.client(TaskServiceDefinition),
    tokens: connection.client(TokenServiceDefinition),
    worker: connection.client(WorkerStoreServiceDefinition),
    gateway: connection.client(GatewayStoreServiceDefinition),
    gc: connection.client(GcStoreServiceDefinition),
    async stop() {
      await service.stop();
      await Promise.all([bus.close(), jobs.close()]);
    },
  };
}

/**
 * A store on a database of its own, for the tests of one `describe`. With no engine it is on Postgres, which then
 * refuses what PGlite's one connection can't do. `TEST_MODE=embedded` makes it PGlite.
 */
export function useStore(engine?) {
  const usual = process.env.TEST_MODE === 'embedded' ? 'pglite' : 'postgres';
  const store = {} as Awaited<ReturnType<typeof openStore>> & { database };
  beforeAll(async () => {
    const database =
      (engine ?? usual) === 'pglite'
        ? await borrowPglite(POSTGRES_OPTIONS)
        : await createMigratedDatabase(POSTGRES_OPTIONS, (sql) => migrate(sql, MIGRATIONS));
    const sql = engine || usual === 'pglite' ? database.sql : refuseOuterSqlInTransaction(database.sql);
    Object.assign(store, await openStore(sql), { database });
  });
  afterAll(async () => {
    await store.stop();
    await store.database.close();
  });
  return store;
}

/** For what a follower does. It lets commits gather for seconds, so asking without a pause would keep a core busy. */
export async function eventually(isSo) {
  await vi.waitUntil(isSo, { interval: 100, timeout: 120_000 });
}

export async function newSession(store, overrides = {}) {
  const sessionId = randomUUID();
  await store.sessions.createSession({ sessionId, session: { ...NEW_SESSION, ...overrides } });
  return sessionOn(store, sessionId);
}

/** Plays the client and the runner of one session. */
export function sessionOn(store, sessionId) {
  const read = async () => (await store.sessions.getSession({ sessionId })).session;
  const send = async (text, request = {}) =>
    (
      await store.inputs.submitInput({
        sessionId,
        submissionId: text.slice(0, 50),
        message: { text },
        queue: Queue.FOLLOW_UP,
        ...request,
      })
    ).status;
  return {
    sessionId,
    read,
    send,
    /** A whole turn: the prompt, and `re: ` and the prompt as its reply. */
    async turn(text, request = {}) {
      const { run } = await send(text, request);
      await (await claim(store, { sessionId, runId: run.id })).answer(`re: ${text}`);
    },
    steer: (text) => send(text, { queue: Queue.STEERING }),
    status: async (submissionId) => (await store.inputs.getInput({ sessionId, submissionId })).status,
    waiting: async () =>
      (await store.inputs.listQueue({ sessionId })).inputs.map((input) => input.message.text),
    thread: async () =>
      (await store.sessions.getContext({ sessionId, limit: 1000 })).entries.map(describeEntry),
    abort: async (request = {}) =>
      store.runs.abortRun({ sessionId, runId: (await read()).activeRun?.id, ...request }),
    expireLease: (ago = '1 second') =>
      store.sql`update runs set due_at = now() - ${ago}::text::interval where session_id = ${sessionId} and due_at is not null`,
    claim: async (request = {}) =>
      claim(store, { sessionId, runId: (await read()).activeRun.id, ...request }),
  };
}

async function claim(store, request) {
  const claimed = await store.worker.claimRun({
    executionId: randomUUID(),
    leaseTtlMs: 600_000,
    ...request,
  });
  if (!claimed.lease) return undefined;
  let step = 0;
  const commit = (entries, next, extra = {}) =>
    store.worker.commitStep({
      lease: claimed.lease,
      step: ++step,
      entries: entries.map((kind) => ({ kind })),
      next,
      ...extra,
    });
  return {
    ...claimed,
    commit,
    answer: (text, extra?) => commit([reply(text)], { $case: 'finish', finish: true }, extra),
    call: (...ids) => commit([reply('', ids)], PROCEED),
    start: (id, ticket?) => commit([], { $case: 'startCall', startCall: { callId: id, ticket } }),
    result: (id) =>
      commit([{ $case: 'toolResult', toolResult: { callId: id, status: ToolStatus.OK } }], PROCEED),
    fail: (message) => commit([], { $case: 'fail', fail: { message } }),
  };
}

export const PROCEED = { $case: 'proceed', proceed: true };

export function reply(text, callIds = []) {
  const parts = [
    ...(text ? [{ part: { $case: 'text', text } }] : []),
    ...callIds.map((id) => ({
      part: { $case: 'toolCall', toolCall: { id, name: 'bash', arguments: '{}' } },
    })),
  ];
  return {
    $case: 'assistantMessage',
    assistantMessage: { parts, stopReason: callIds.length > 0 ? StopReason.TOOL_CALLS : StopReason.FINISHED },
  };
}

export function describeEntry({ body: { kind } }) {
  switch (kind.$case) {
    case 'userMessage':
      return `user: ${kind.userMessage.text}`;
    case 'assistantMessage':
      return `model: ${kind.assistantMessage.parts.map(({ part }) => part.text ?? `call ${part.toolCall.id}`).join(', ')}`;
    case 'toolResult':
      return `${kind.toolResult.callId}: ${enumName(ToolStatus, kind.toolResult.status)}`;
    default:
      return kind.$case;
  }
}
