// What sessions, models and clients learn of jobs, with two stores that both follow the host.
import { writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { execFileSync } from 'node:child_process';
import { join } from 'node:path';
import { createLocalBus } from '@coppice/bus';
import { connect } from '@coppice/client';
import { startGateway } from '@coppice/gateway';
import { createLocalJobs } from '@coppice/jobs';
import { configPath, createProfile, findHome } from '@coppice/profile';
import { ProblemCode } from '@coppice/protocol';
import { connectInProcess, SessionEnvironments, silentLogger as log } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import { createTestDatabase, makeTempDir, startFakeModel } from '@coppice/testing';
import { applyEvent } from '@coppice/thread';
import { startTurnRunner } from '@coppice/turn-runner';
import { startWorkspaceHost } from '@coppice/workspace-host';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { randomUUID } from 'node:crypto';

const COMMAND = 'read <gate; exit 3';
let database, model, services, client, host, startHost;

beforeAll(async () => {
  [database, model] = await Promise.all([createTestDatabase('postgres', POSTGRES_OPTIONS), startFakeModel()]);
  const home = findHome({ COPPICE_HOME: makeTempDir() });
  await createProfile(home, 'default');
  writeFileSync(configPath(home, 'default'), JSON.stringify({ ...model.config, approval: 'auto' }));
  const [bus, jobs] = [createLocalBus(log), createLocalJobs({ log, stateDir: makeTempDir() })];
  const startStore = () => startSessionStore({ sql: database.sql, bus, home, jobs, log });
  startHost = () => startWorkspaceHost({ hostLink: { bus }, hostEnv: { PATH: process.env.PATH }, log });
  host = await startHost();
  const stores = [await startStore(), await startStore()];
  const store = connectInProcess(stores[0].bindings, log);
  const parts = { store, bus, jobs, home, environments: new SessionEnvironments(), log };
  const runner = await startTurnRunner(parts);
  const listeners = [{ address: '127.0.0.1:0', local: false }];
  const gateway = await startGateway({ ...parts, ownerToken: 'secret', listeners });
  services = [gateway, runner, ...stores, model];
  client = connect({ address: gateway.addresses[0], token: 'secret' });
});

afterAll(async () => {
  client.close();
  for (const service of [host, ...services]) await service.stop();
  await database.close();
});

/** An idle session with a job, which exits when `release` is called. */
async function sessionWithJob() {
  const cwd = makeTempDir();
  execFileSync('mkfifo', [join(cwd, 'gate')]);
  const sessionId = (await client.sessions.createSession({ session: { cwd } })).session.id;
  const read = async () => (await client.sessions.getSession({ sessionId })).session;
  async function until(holds) {
    let session = await read();
    if (holds(session)) return session;
    for await (const { item } of client.watch.watchSession({ sessionId, cursor: session.cursor })) {
      if (item.$case === 'event') session = applyEvent(session, item.event);
      if (holds(session)) return session;
    }
  }
  async function turn(text) {
    const { status } = await client.inputs.submitInput({ sessionId, message: { text } });
    return (await client.watch.waitForInput({ sessionId, submissionId: status.input.id })).status;
  }
  model.reset();
  model.callTools([{ name: 'bash', arguments: { command: COMMAND, background: true } }]);
  model.replyWith('Started');
  await turn('start');
  const [job] = (await until(({ jobs }) => jobs.length > 0)).jobs;
  return {
    sessionId,
    job,
    read,
    until,
    turn,
    release: () => writeFile(join(cwd, 'gate'), '\n'),
    noted: () => until(({ jobs, endedJobs }) => jobs.length + endedJobs.length === 0),
    notes: async () =>
      (await client.sessions.getContext({ sessionId })).entries.flatMap(
        ({ body }) => body.kind.note?.text ?? [],
      ),
    noteOf: (ending) => `The job ${COMMAND} (${job.id}) has ended. ${ending}`,
  };
}

const toldModel = () => model.lastRequest.messages.map(({ text }) => text).join('\n');

test('an exit in an idle session is noted once, starts no run, and reaches the next request', async () => {
  const session = await sessionWithJob();
  const { sessionId, job } = session;
  expect(job).toMatchObject({ command: COMMAND, ending: '', startedAt: expect.any(Date) });
  const before = await session.read();
  await session.release();
  await session.noted();
  expect(await session.read()).toMatchObject({ activeRun: undefined, updatedAt: before.updatedAt });
  await expect(client.runs.continueSession({ sessionId, runId: randomUUID() })).rejects.toThrow(
    'nothing to continue',
  );
  expect(model.requests).toHaveLength(2);

  model.callTools([{ name: 'bash', arguments: { command: 'sleep 300', background: true } }]);
  model.replyWith('Again');
  await session.turn('and now?');
  await session.until(({ jobs }) => jobs.length > 0);
  expect(toldModel()).toContain(session.noteOf('Exit code 3.'));
  expect(await session.notes()).toEqual([session.noteOf('Exit code 3.')]);
});

test.each([
  ['after the results of its calls', { name: 'bash', arguments: { command: 'true' } }, 1],
  ['not at all if the model has read it', { name: 'job', arguments: { action: 'list' } }, 0],
])('an exit during a reply is noted %s', async (_name, call, count) => {
  const session = await sessionWithJob();
  const reply = model.holdAfter();
  model.replyWith('Done');
  const turn = session.turn('go on');
  await reply.reached;
  await session.release();
  expect((await session.until(({ jobs }) => jobs.length === 0)).endedJobs).toMatchObject([
    { id: session.job.id, ending: 'Exit code 3.' },
  ]);
  reply.release({ toolCalls: [call] });
  expect((await turn).answer).toBe('Done');
  expect(toldModel().match(/Exit code 3/g)).toHaveLength(1);
  expect(await session.notes()).toHaveLength(count);
});

test('an exit during the final reply is noted as the run ends, and asks the model nothing', async () => {
  const session = await sessionWithJob();
  const reply = model.holdAfter('Done');
  const turn = session.turn('go on');
  await reply.reached;
  await session.release();
  await session.until(({ endedJobs }) => endedJobs.length > 0);
  reply.release();
  expect((await turn).answer).toBe('Done');
  expect(await session.notes()).toEqual([session.noteOf('Exit code 3.')]);
  expect(model.requests).toHaveLength(3);
});

test('no note comes between the pieces of a reply that was cut', async () => {
  const session = await sessionWithJob();
  const reply = model.holdAfter('One ');
  model.replyWith('piece');
  const turn = session.turn('go on');
  await reply.reached;
  await session.release();
  await session.until(({ endedJobs }) => endedJobs.length > 0);
  reply.release({ end: 'length' });
  expect((await turn).answer).toBe('One piece');
  expect(toldModel()).not.toContain('has ended');
  expect((await session.notes()).at(-1)).toBe(session.noteOf('Exit code 3.'));
});

test("a job that an agent leaves behind is its parent's to see and to stop", async () => {
  const session = await sessionWithJob();
  model.callTools([{ name: 'task', arguments: { prompt: 'Serve it' } }]);
  model.callTools([{ name: 'bash', arguments: { command: 'sleep 300', background: true } }]);
  model.respondBy(() => 'Done');
  await session.turn('delegate');
  const [, { id: jobId }] = (await session.until(({ jobs }) => jobs.length === 2)).jobs;
  await client.jobs.stopJobs({ sessionId: session.sessionId, jobId });
  await session.until(({ jobs }) => jobs.length === 1);
  expect(await session.notes()).toEqual([`The job sleep 300 (${jobId}) has ended. Stopped by the user.`]);
});

test('a user stops one job of their own session, and the model is told', async () => {
  const [other, session] = [await sessionWithJob(), await sessionWithJob()];
  const stop = (jobId) => client.jobs.stopJobs({ sessionId: session.sessionId, jobId });
  await expect(stop(other.job.id)).rejects.toMatchObject({ code: ProblemCode.NOT_FOUND });
  expect((await stop(session.job.id)).jobs).toMatchObject([{ id: session.job.id }]);
  expect((await stop(session.job.id)).jobs).toEqual([]);
  await session.noted();
  expect(await session.notes()).toEqual([session.noteOf('Stopped by the user.')]);
  expect((await client.jobs.listJobs({ sessionId: other.sessionId })).jobs).toEqual([other.job]);
});

test('a fork has none of the jobs, and a restart of the host is noted', async () => {
  const session = await sessionWithJob();
  const { sessionId } = session;
  expect((await client.tree.forkSession({ sessionId, forkId: randomUUID() })).session.jobs).toEqual([]);
  await host.stop();
  host = await startHost();
  await session.noted();
  expect(await session.notes()).toEqual([
    expect.stringMatching(/has ended\. .*Coppice or its workspace host/),
  ]);
});
