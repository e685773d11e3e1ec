import { existsSync, mkdtempSync, realpathSync, symlinkSync, truncateSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { startFakeModel } from '@coppice/testing';
import { afterAll, afterEach, beforeAll, describe, expect, test } from 'vitest';
import { ANY_MODE, startClusterIn } from './support/world';

let model, cluster, config;
beforeAll(async () => {
  model = await startFakeModel();
  config = { ...model.config, retry: { baseDelayMs: 1 } };
  cluster = await startClusterIn(ANY_MODE, { config });
}, 180_000);
afterEach(() => {
  const refusals = [...model.refusals];
  model.reset();
  cluster.writeConfig(config);
  expect(refusals).toEqual([]);
});
afterAll(() => Promise.all([cluster?.stop(), model?.stop()]));

const chat = (...args) => cluster.cli(['chat', '--json', ...args]);
const session = (...args) => cluster.cli(['session', ...args, '--json']);
const bash = (command) => ({ name: 'bash', arguments: { command } });
const id = expect.stringMatching(/^[0-9a-f-]{36}$/);

/** A session whose run is in the middle of a reply. */
async function busySession() {
  const reply = model.holdAfter('Earlier work');
  const { exitCode, json } = await chat('--no-wait', 'first task');
  expect({ exitCode, ...json }).toMatchObject({ exitCode: 0, outcome: 'accepted', answer: null });
  await reply.reached;
  return { sessionId: json.sessionId, reply };
}

async function queuedChat(sessionId, ...args) {
  const command = cluster.spawnCli(['chat', '--session', sessionId, ...args]);
  await command.printed('The message waits');
  return command;
}

describe('completed', () => {
  test('prints one document, and the same again for the same submission id', async () => {
    model.replyWith('Done.');
    const first = await chat('--submission-id', 'once', 'do it');
    expect(first).toMatchObject({ exitCode: 0, stderr: '' });
    expect(first.json).toEqual({
      sessionId: id,
      submissionId: 'once',
      executionId: id,
      runId: id,
      outcome: 'completed',
      answer: 'Done.',
      plan: null,
      error: null,
      question: null,
      unanswered: [],
      unansweredLeftOut: 0,
      aborted: false,
      usage: {
        inputTokens: 100,
        outputTokens: 10,
        cacheReadTokens: 0,
        cacheWriteTokens: 0,
        costUsd: 0.0002,
        estimatedReplies: 0,
      },
    });
    expect(await cluster.cli(['do it', '--submission-id', 'once'])).toMatchObject({
      exitCode: 0,
      stdout: 'Done.\n',
    });
    expect(model.requests).toHaveLength(1);
  });

  test('streams replies to stdout and tools to stderr, with no escape code', async () => {
    model.callTools([bash('printf "out\\033]0;title\\007\\010put"')], { text: 'Looking.' });
    const reply = model.holdAfter('Half \x1b[2J');
    const command = cluster.spawnCli(['run it', '--approval', 'auto']);
    await command.printed('Half');
    reply.release('done.');
    const { stdout, stderr } = await command.result;
    expect(stdout).toBe('Looking.\nHalf \\u001b[2Jdone.\n');
    expect(stderr).toMatch(
      /^● bash printf .*\n {2}ouput\n(.*\n)?200 tokens in, 20 out, \$0.0004. .*--session \w{8}/,
    );
    expect(stderr).not.toMatch(/[^\P{Cc}\n]/u);
  });

  test('says that a draft was given up for a retry', async () => {
    const first = model.holdAfter('First try');
    model.replyWith('Second try');
    const command = cluster.spawnCli(['try it']);
    await command.printed('First try');
    first.release({ end: 'drop' });
    const { stdout, stderr } = await command.result;
    expect(stdout).toBe('First try\nSecond try\n');
    expect(stderr).toMatch(/given up.\nRetry 1 of 3/);
  });

  test("warns of instructions that aren't UTF-8, and goes on without them", async () => {
    const cwd = mkdtempSync(join(cluster.workDir, 'project-'));
    writeFileSync(join(cwd, 'AGENTS.md'), '\uFEFFBe brief.', 'utf16le');
    model.replyWith('Done.');
    const { exitCode, stderr } = await cluster.cli(['chat', 'Hi'], { cwd });
    expect([exitCode, stderr]).toEqual([0, expect.stringContaining("AGENTS.md has bytes that aren't UTF-8")]);
    expect(model.lastRequest.instructions).not.toContain('\uFFFD');
  });

  test('takes stdin, attachments, settings, the real directory and the environment', async () => {
    writeFileSync(join(cluster.workDir, 'notes.txt'), 'The notes.');
    symlinkSync(cluster.workDir, join(cluster.workDir, 'link'));
    model.callTools([bash('echo "[$GREETING] from $PWD"')]);
    model.replyWith('Done.');
    const flags =
      '--attach notes.txt --cwd link --model fake/thinker --tools bash,read --approval auto --stream-json';
    const { stdout } = await cluster.cli(['chat', ...flags.split(' '), '-'], {
      stdin: 'Piped.',
      env: { GREETING: 'Hi' },
    });
    expect(model.lastRequest).toMatchObject({
      model: 'thinker',
      prompt: expect.stringMatching(/The notes[^]*Piped/),
    });
    expect(model.lastRequest.toolNames.toSorted()).toEqual(['bash', 'read']);
    const lines = stdout
      .trimEnd()
      .split('\n')
      .map((line) => JSON.parse(line));
    expect(lines[0]).toMatchObject({ type: 'accepted', sessionId: id });
    expect(lines.find(({ entry }) => entry?.kind === 'tool-result').entry.text).toContain(
      `[${cluster.mode === 'embedded' ? 'Hi' : ''}] from ${realpathSync(cluster.workDir)}`,
    );
    expect(lines.at(-1)).toMatchObject({ type: 'result', outcome: 'completed', answer: 'Done.' });
  });

  test('shows only its own run', async () => {
    const { sessionId, reply } = await busySession();
    const command = await queuedChat(sessionId, 'second task');
    model.replyWith('Mine.');
    reply.release(' ends.');
    expect(await command.result).toMatchObject({ exitCode: 0, stdout: 'Mine.\n' });
  });

  test('outlives the reader of its stdout', async () => {
    const reply = model.holdAfter('Start');
    const command = cluster.spawnCli(['say a lot']);
    await command.printed('Start');
    command.process.stdout.destroy();
    reply.release('and more\n'.repeat(20_000));
    expect(await command.result).toMatchObject({ exitCode: 0, stderr: expect.not.stringContaining('EPIPE') });
  });
});

describe('failed', () => {
  test('stays failed after a later success', async () => {
    model.failWith({ status: 400, message: 'No such thing' });
    const { exitCode, json } = await chat('--submission-id', 'doomed', 'do it');
    expect({ exitCode, ...json }).toMatchObject({
      exitCode: 1,
      outcome: 'failed',
      error: { code: 'model-refused' },
    });
    model.replyWith('Fine now.');
    expect((await session('continue', json.sessionId)).json).toMatchObject({
      outcome: 'completed',
      answer: 'Fine now.',
    });
    expect((await chat('--submission-id', 'doomed', 'do it')).json).toMatchObject({
      outcome: 'failed',
      runId: json.runId,
    });
  });

  test('at the limit of steps', async () => {
    model.respondBy(() => ({ toolCalls: [bash('true')] }));
    const { json } = await chat('--max-steps', '2', '--approval', 'auto', 'loop');
    expect(json).toMatchObject({ outcome: 'failed', error: { code: 'step-limit' } });
    expect(model.requests).toHaveLength(2);
  });

  test.each([
    ['directory-missing', ['--cwd', 'nowhere']],
    ['not-found', ['--session', 'ffffffff']],
    ['invalid-argument', ['--attach', 'missing.txt']],
    ['limit-exceeded', ['--attach', 'huge.bin']],
  ])('before acceptance: %s', async (code, flags) => {
    writeFileSync(join(cluster.workDir, 'huge.bin'), '');
    truncateSync(join(cluster.workDir, 'huge.bin'), 32 * 2 ** 20 + 1);
    const { exitCode, json } = await chat(...flags, 'do it');
    expect({ exitCode, ...json }).toMatchObject({
      exitCode: 1,
      outcome: 'failed',
      sessionId: null,
      error: { code },
    });
  });

  test('with no model, unless the demo may stand in', async () => {
    cluster.writeConfig({});
    expect((await chat('say hi')).json).toMatchObject({ outcome: 'failed', error: { code: 'no-model' } });
    const demo = await cluster.cli(['say hi'], { env: { COPPICE_DEMO_FALLBACK: '1' } });
    expect(demo).toMatchObject({ exitCode: 0, stderr: expect.stringContaining('scripted demo model') });
  });
});

test.each([[['--nope', 'do it']], [[' \n']]])('a usage error sends nothing: %j', async (args) => {
  const { exitCode, json } = await chat(...args);
  expect({ exitCode, ...json }).toMatchObject({
    exitCode: 2,
    outcome: null,
    answer: null,
    error: { code: 'usage' },
  });
  expect(model.requests).toEqual([]);
});

describe('suspended', () => {
  test('prints the command that answers, which is good for that question only', async () => {
    model.callTools([bash('touch one')]);
    model.callTools([{ name: 'ask_user', arguments: { question: 'Which colour?' } }]);
    model.replyWith('Blue it is.');
    const asked = await cluster.cli(['paint it']);
    expect(asked).toMatchObject({ exitCode: 3, stderr: expect.stringContaining('│ touch one') });
    const approve = /coppice (session approve .*)/.exec(asked.stderr)[1].split(' ');

    const { exitCode, json } = await cluster.cli([...approve, '--json']);
    expect({ exitCode, ...json }).toMatchObject({
      exitCode: 3,
      question: { kind: 'clarification', text: 'Which colour?' },
    });
    expect((await cluster.cli([...approve, '--json'])).json).toMatchObject({
      outcome: 'failed',
      error: { code: 'conflict' },
    });
    expect(await cluster.cli(['session', 'answer', json.sessionId, 'blue'])).toMatchObject({
      exitCode: 0,
      stdout: 'Blue it is.\n',
    });
    expect(model.lastRequest.messages.at(-1).text).toBe('blue');
  });

  test('a change of the mode judges the waiting call again', async () => {
    model.callTools([bash('touch judged')]);
    model.replyWith('Touched.');
    const send = () => chat('--approval', 'ask', '--submission-id', 'judged', 'do it');
    const { sessionId, question } = (await send()).json;
    expect((await session('approval', sessionId, 'yes')).exitCode).toBe(2);
    expect((await session('approval', sessionId, 'ask-command')).json).toEqual({
      sessionId,
      approval: 'ask-command',
    });
    expect((await send()).json.question).toEqual({
      ...question,
      questionId: expect.not.stringMatching(question.questionId),
    });

    await session('approval', sessionId, 'auto');
    expect((await send()).json).toMatchObject({ outcome: 'completed', answer: 'Touched.' });
    expect(existsSync(join(cluster.workDir, 'judged'))).toBe(true);
  });

  test('--abort-on-exit leaves no question open', async () => {
    model.callTools([bash('touch two')]);
    const { exitCode, json } = await chat('--abort-on-exit', 'do it');
    expect({ exitCode, ...json }).toMatchObject({ exitCode: 3, outcome: 'suspended', aborted: true });
    expect((await session('show', json.sessionId)).json.status).toBe('idle');
  });
});

test('--approval holds at once in a busy session, and ends the question that the message would wait behind', async () => {
  model.callTools([bash('sleep 0')]);
  model.replyWith('First');
  model.replyWith('Second');
  const { sessionId, question } = (await chat('--approval', 'ask', 'begin')).json;
  expect(question.kind).toBe('approval');
  expect((await chat('--session', sessionId, '--approval', 'auto', 'go on')).json).toMatchObject({
    outcome: 'completed',
    answer: 'Second',
  });
});

describe('--unattended', () => {
  test('denies what would ask, leaves questions to the model, and lists both', async () => {
    model.callTools([bash('touch unasked'), { name: 'ask_user', arguments: { question: 'Which colour?' } }]);
    model.replyWith('Blue it is.');
    const args = ['--unattended', '--approval', 'ask', '--submission-id', 'unattended', 'paint it'];
    const { exitCode, stderr } = await cluster.cli(args);
    expect(exitCode).toBe(0);
    expect(stderr).toContain(
      'nobody was asked:\n  Denied bash: touch unasked\n  Left to the model: Which colour?\n',
    );
    expect(model.lastRequest.messages.slice(-2).map(({ text }) => text)).toEqual([
      expect.stringContaining('the run is unattended. No rule allows this command.'),
      expect.stringContaining('Use your own judgement'),
    ]);
    expect(existsSync(join(cluster.workDir, 'unasked'))).toBe(false);
    expect((await chat(...args)).json.unanswered).toMatchObject([
      { kind: 'approval', toolName: 'bash', subject: 'touch unasked' },
      { kind: 'clarification', text: 'Which colour?' },
    ]);
  });

  test('outlasts an outage, with one try after each wait', async () => {
    for (let tries = 0; tries < 5; tries++) model.failWith({ status: 503, message: 'Down' });
    model.replyWith('Back.');
    const { exitCode, stdout, stderr } = await cluster.cli(['--unattended', 'do it']);
    expect({ exitCode, stdout }).toEqual({ exitCode: 0, stdout: 'Back.\n' });
    expect(
      stderr.match(/^(Retry \d|Waiting for the provider: next try at .*, giving up at .*Down)/gm),
    ).toEqual([...['Retry 1', 'Retry 2', 'Retry 3'], ...Array(2).fill(expect.stringMatching(/^Waiting/))]);
  });

  test('pays for ten replies that break off, and no more', async () => {
    cluster.writeConfig({ ...config, retry: { maxRetries: 8, baseDelayMs: 1, maxDelayMs: 1 } });
    for (let tries = 0; tries < 10; tries++) model.dropAfter('The first half');
    expect((await chat('--unattended', 'do it')).json).toMatchObject({
      outcome: 'failed',
      error: { message: expect.stringContaining('Gave up after 10 replies broke off') },
    });
    expect(model.requests).toHaveLength(10);
  });

  test('says what it waits for to whoever looks, and a stop ends the wait', async () => {
    model.failWith({ status: 429, message: 'Too many', retryAfterSeconds: 3600 });
    const waiting = /Waiting for the provider: next try at .*Too many/;
    const first = cluster.spawnCli(['chat', '--unattended', '--stream-json', 'do it']);
    await first.printed('Too many');
    const { sessionId, activeRun } = (await session('list')).json.sessions[0];
    expect(activeRun).toMatchObject({
      state: 'waiting',
      unattended: true,
      retry: { giveUpAt: expect.any(String) },
    });
    expect((await cluster.cli(['session', 'show', sessionId])).stdout).toMatch(waiting);
    const watch = cluster.spawnCli(['session', 'watch', sessionId, '--until-idle']);
    const behind = cluster.spawnCli(['chat', '--session', sessionId, 'and then']);
    await Promise.all([watch, behind].map((command) => command.printed('Waiting for the provider')));

    await session('abort', sessionId);
    const results = await Promise.all([first, behind, watch].map(({ result }) => result));
    expect(results.map(({ exitCode }) => exitCode)).toEqual([4, 4, 0]);
  });

  test("fails at once for what time won't mend", async () => {
    model.failWith({ status: 402, message: 'Insufficient credits' });
    expect((await chat('--unattended', 'do it')).json).toMatchObject({
      outcome: 'failed',
      error: { code: 'model-refused' },
    });
  });
});

test('interrupted, for the stopped run and for the input behind it', async () => {
  const reply = model.holdAfter('Partial');
  const first = cluster.spawnCli(['chat', '--stream-json', 'first task']);
  const { sessionId } = JSON.parse((await first.printed('Partial')).split('\n')[0]);
  const second = await queuedChat(sessionId, '--json', 'second task');
  expect((await session('abort', sessionId)).json).toMatchObject({ aborted: true, pendingInputs: 1 });
  await reply.closed;
  expect((await first.result).exitCode).toBe(4);
  const { exitCode, json } = await second.result;
  expect({ exitCode, ...json }).toMatchObject({ exitCode: 4, outcome: 'interrupted', runId: null });
});

test('cleared', async () => {
  const { sessionId, reply } = await busySession();
  const command = await queuedChat(sessionId, '--json', 'second task');
  expect((await session('queue', sessionId, 'clear')).json.inputs).toMatchObject([{ text: 'second task' }]);
  const { exitCode, json } = await command.result;
  expect({ exitCode, ...json }).toMatchObject({ exitCode: 5, outcome: 'cleared' });
  reply.release();
});

describe('a wait that is given up', () => {
  test('at a timeout leaves the work going', async () => {
    const reply = model.holdAfter('Slow');
    const { exitCode, json, stderr } = await chat('--timeout', '0.1', 'do it');
    expect({ exitCode, ...json }).toMatchObject({ exitCode: 6, outcome: 'timeout', aborted: false });
    expect(stderr).toContain(`coppice session watch ${json.sessionId}`);
    reply.release(' but sure.');
    const again = await chat('--submission-id', json.submissionId, 'do it');
    expect(again.json).toMatchObject({ outcome: 'completed', answer: 'Slow but sure.' });
  });

  test.each([
    ['SIGINT', [], 130, 'running'],
    ['SIGTERM', ['--abort-on-exit'], 143, 'idle'],
  ])('at %s with %j', async (signal, flags, code, status) => {
    const reply = model.holdAfter('Slow');
    const command = cluster.spawnCli(['chat', '--json', ...flags, 'do it']);
    await reply.reached;
    command.process.kill(signal);
    const { exitCode, json } = await command.result;
    expect({ exitCode, ...json }).toMatchObject({ exitCode: code, outcome: 'detached' });
    expect((await session('show', json.sessionId)).json.status).toBe(status);
    reply.release();
  });

  test("with --abort-on-exit takes its waiting input back, and leaves another's run alone", async () => {
    const { sessionId, reply } = await busySession();
    const { json } = await chat('--session', sessionId, '--timeout', '0.1', '--abort-on-exit', 'second task');
    expect(json).toMatchObject({ outcome: 'timeout', aborted: true });
    expect((await session('show', sessionId)).json).toMatchObject({ status: 'running', pendingInputs: 0 });
    reply.release();
  });
});

test('no gateway', async () => {
  const env = { COPPICE_GATEWAY: `unix:${join(cluster.workDir, 'no.sock')}`, COPPICE_TOKEN: 'any' };
  const { exitCode, json } = await cluster.cli(['chat', '--json', 'do it'], { env });
  expect({ exitCode, ...json }).toMatchObject({ exitCode: 7, outcome: null, error: { code: 'unavailable' } });
});
