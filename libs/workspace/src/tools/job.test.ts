import { ToolStatus } from '@coppice/protocol';
import { NO_MASKS } from '@coppice/tools';
import { afterEach, beforeEach, describe, expect, test } from 'vitest';
import { Workspace } from '../workspace.test-support';

let space, jobs;
beforeEach(async () => {
  space = new Workspace();
  ({ jobs } = space.toolbox);
  await bash('mkfifo step');
});
afterEach(() => space.remove());

const bash = (command, more = {}) => space.call('bash', { command, ...more });
const read = async (id, more = {}) => (await space.call('job', { action: 'read', id, ...more })).text;
const start = async (command) => /job-\w+/.exec((await bash(command, { background: true })).text)[0];
/** Lets a job go past one `read <step`. */
const step = () => bash('echo >step');
const unread = (sessionId = 'session') =>
  jobs.report(sessionId).unreadEndings.map(({ job }) => [job.id, job.ending]);

describe('waitFor', () => {
  test('returns once the text comes, in any case, and the job goes on', async () => {
    const id = await start('echo building; read <step; echo "Listening on (3000)"; sleep 300');
    const waiting = read(id, { waitFor: 'listening ON (3', waitSeconds: 600 });
    await step();
    expect(await waiting).toBe(`building\nListening on (3000)\n[${id}: Running.]`);
  });

  test('finds text that came before the call, on a line that has not ended', async () => {
    const id = await start('printf "ready> "; echo >step; sleep 300');
    await bash('read <step');
    expect(await read(id, { waitFor: 'ready>', waitSeconds: 600 })).toBe(`ready> \n[${id}: Running.]`);
  });

  test('finds text that comes in pieces', async () => {
    const id = await start('printf "one\\ncompi"; read <step; printf "led\\ntwo\\n"; sleep 300');
    const waiting = read(id, { waitFor: 'one\ncompiled', waitSeconds: 600 });
    await step();
    expect(await waiting).toMatch(/^one\ncompiled\n(two\n)?\[job-\w+: Running\.\]$/);
  });

  test('leaves out what was read before, and says when the time is up', async () => {
    const id = await start('printf "done\\ndone "; sleep 300');
    await read(id, { waitFor: 'done\ndone ' });
    expect(await read(id, { waitFor: 'done', waitSeconds: 0.01 })).toBe(
      `["done" didn't appear in 0.01 s.]\n[${id}: Running.]`,
    );
  });

  test('ends with the job', async () => {
    const id = await start('echo port in use; exit 1');
    expect(await read(id, { waitFor: 'listening', waitSeconds: 600 })).toBe(
      `port in use\n["listening" didn't appear before it ended.]\n[${id}: Exit code 1.]`,
    );
  });

  test('can be stopped, which leaves the output unread', async () => {
    const id = await start('echo early; echo >step; sleep 300');
    const stopping = new AbortController();
    const waiting = space.call('job', { action: 'read', id, waitFor: 'never' }, { signal: stopping.signal });
    await bash('read <step');
    stopping.abort();
    expect((await waiting).status).toBe(ToolStatus.STOPPED);
    expect(await read(id, { waitFor: 'early' })).toBe(`early\n[${id}: Running.]`);
  });
});

test('list and read give the URLs, and say that a job is outside the sandbox', async () => {
  let findUrls = async () => ['http://localhost:3000/'];
  const { cwd, env } = space.scope;
  const spec = { argv: ['sleep', '300'], cwd, env, masker: NO_MASKS, outsideSandbox: true };
  const { id } = jobs.start(space.scope, 'serve', { ...spec, urls: () => findUrls() });
  const { revision } = jobs;
  expect((await space.call('job', { action: 'list' })).text).toBe(
    `${id}\tRunning.\tserve\toutside the sandbox\thttp://localhost:3000/`,
  );
  expect(jobs.changedSessions(revision)).toEqual(['session']);
  findUrls = () => Promise.reject(new Error('No answer.'));
  expect(await read(id)).toBe(`[outside the sandbox]\n[http://localhost:3000/]\n[${id}: Running.]`);
  expect(await jobs.stopSession('session')).toMatchObject([{ id, urls: [], outsideSandbox: true }]);
});

test("an ending is reported unless the model has read it, or a run's stop tells of it", async () => {
  const exited = await start('exit 3');
  await jobs.get('session', exited).ended;
  const [byModel, byUser] = [await start('sleep 300'), await start('sleep 300'), await start('sleep 300')];
  await space.call('job', { action: 'stop', id: byModel });
  await jobs.stopSession('session', byUser);
  await jobs.stopRun({ sessionId: 'session', runId: 'run' });
  expect(unread()).toEqual([
    [exited, 'Exit code 3.'],
    [byUser, 'Stopped by the user.'],
  ]);
  await read(exited);
  expect(unread()).toEqual([[byUser, 'Stopped by the user.']]);
});

test("a session is told of its agent's job, and can read it, but not the other way round", async () => {
  const { scope } = space;
  const own = await start('sleep 300');
  space.scope = { ...scope, sessionId: 'agent', rootSessionId: 'session' };
  const id = await start('echo left behind');
  await jobs.get('agent', id).ended;
  expect(await read(own)).toContain(`has no job ${own}`);
  expect([unread('session'), unread('agent')]).toEqual([[[id, 'Exit code 0.']], [[id, 'Exit code 0.']]]);
  space.scope = scope;
  expect(await read(id)).toBe(`left behind\n[${id}: Exit code 0.]`);
});
