// Turns whose host is apart from their runner, as under compose: it lacks the runner's key, and can die alone.
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { createLocalBus } from '@coppice/bus';
import { connect } from '@coppice/client';
import { startGateway } from '@coppice/gateway';
import { createLocalJobs } from '@coppice/jobs';
import { configPath, createProfile, findHome } from '@coppice/profile';
import { ApprovalMode, RunCallRequest } from '@coppice/protocol';
import { connectInProcess, SessionEnvironments, silentLogger as log } from '@coppice/runtime';
import { POSTGRES_OPTIONS, startSessionStore } from '@coppice/session-store';
import { createTestDatabase, makeTempDir, startFakeModel } from '@coppice/testing';
import { startTurnRunner } from '@coppice/turn-runner';
import { startWorkspaceHost } from '@coppice/workspace-host';
import { afterAll, beforeAll, expect, test } from 'vitest';

const KEY = 'quince7marmalade3on9toast';
const MASK = '[masked:RUNNER_API_KEY]';
let database, model, services, client, restartHost;
/** Stands between the runner and the host for each RunCall. */
let onRunCall;

beforeAll(async () => {
  process.env.RUNNER_API_KEY = KEY;
  [database, model] = await Promise.all([createTestDatabase('postgres', POSTGRES_OPTIONS), startFakeModel()]);
  const home = findHome({ COPPICE_HOME: makeTempDir() });
  await createProfile(home, 'default');
  writeFileSync(configPath(home, 'default'), JSON.stringify({ ...model.config, approval: 'auto' }));
  const [bus, jobs] = [createLocalBus(log), createLocalJobs({ log, stateDir: makeTempDir() })];
  const sessionStore = await startSessionStore({ sql: database.sql, bus, home, jobs, log });
  const store = connectInProcess(sessionStore.bindings, log);
  const parts = { store, bus, jobs, home, environments: new SessionEnvironments(), log };
  const startHost = () => startWorkspaceHost({ hostLink: { bus }, hostEnv: { PATH: process.env.PATH }, log });
  let host = await startHost();
  restartHost = async () => {
    await host.stop();
    host = await startHost();
  };
  function ask(subject, frame, timeoutMs) {
    const send = () => bus.ask(subject, frame, timeoutMs);
    const request = frame.method === 'runCall' && frame.step.request;
    return request && onRunCall ? onRunCall(RunCallRequest.decode(request.content), send) : send();
  }
  const runner = await startTurnRunner({ ...parts, bus: { ...bus, ask } });
  const listeners = [{ address: '127.0.0.1:0', local: false }];
  const gateway = await startGateway({ ...parts, ownerToken: 'secret', listeners });
  services = [{ stop: () => host.stop() }, gateway, runner, sessionStore, model];
  client = connect({ address: gateway.addresses[0], token: 'secret' });
});

afterAll(async () => {
  delete process.env.RUNNER_API_KEY;
  client.close();
  for (const service of services) await service.stop();
  await database.close();
});

/** Has the model make one call, in a directory whose file `notes` holds the key. */
async function makeCall(name, args, session = {}) {
  const cwd = makeTempDir();
  writeFileSync(join(cwd, 'notes'), `first line\nit is ${KEY} for now\n`);
  const sessionId = (await client.sessions.createSession({ session: { cwd, ...session } })).session.id;
  model.reset();
  model.callTools([{ name, arguments: args }]);
  model.respondBy(() => 'Done');
  const { status } = await client.inputs.submitInput({ sessionId, message: { text: 'go' } });
  await client.watch.waitForInput({ sessionId, submissionId: status.input.id });
  return { sessionId, cwd, told: model.lastRequest.messages.at(-1).text };
}

test('the key is masked in the whole output of a command, and not only in its two ends', async () => {
  const { sessionId, told } = await makeCall('bash', { command: 'seq 20000; cat notes; seq 20000' });
  const [, sha256] = /blob:(\w+)/.exec(told);
  const chunks = [];
  for await (const { chunk } of client.blobs.getBlob({ sessionId, sha256 })) chunks.push(chunk);
  expect(
    Buffer.concat(chunks)
      .toString()
      .match(/it is .*/g),
  ).toEqual([`it is ${MASK} for now`]);
});

test('the key is masked where an edit that misses quotes the file', async () => {
  const { told } = await makeCall('edit', { path: 'notes', oldText: 'first line\nit was', newText: 'x' });
  expect(told).toContain(MASK);
  expect(told).not.toContain(KEY);
});

test('the key is masked in the diff of an approval', async () => {
  const edit = { path: 'notes', oldText: 'first', newText: 'top' };
  const { sessionId } = await makeCall('edit', edit, { settings: { approvalMode: ApprovalMode.ASK } });
  const { question } = (await client.sessions.getSession({ sessionId })).session.activeRun;
  expect(question.kind.approval.diff).toContain(`it is ${MASK} for now`);
});

test("the key is masked in a rewind's preview", async () => {
  const { sessionId } = await makeCall('edit', { path: 'notes', oldText: 'first', newText: 'top' });
  const { files } = await client.rewinds.rewind({ sessionId, entryId: 0 });
  expect(files[0].diff).toContain(`it is ${MASK} for now`);
});

test('an edit whose host is lost before its result is stored can be rewound', async () => {
  onRunCall = async ({ changesRecorded }, send) => {
    if (!changesRecorded) return send();
    onRunCall = undefined;
    await send();
    await restartHost();
  };
  const { sessionId, cwd, told } = await makeCall('edit', {
    path: 'notes',
    oldText: 'first',
    newText: 'top',
  });
  const firstLine = () => readFileSync(join(cwd, 'notes'), 'utf8').split('\n')[0];
  expect([told, firstLine()]).toEqual([expect.stringContaining('Outcome unknown'), 'top line']);
  await client.rewinds.rewind({ sessionId, entryId: 0, apply: true });
  expect(firstLine()).toBe('first line');
});
