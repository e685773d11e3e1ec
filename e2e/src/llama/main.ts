// Takes one session through all that breaks the order of turns, against a real llama-server.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseArgs } from 'node:util';
import { GatewayLink } from '@coppice/client';
import { type Cluster, type FakeModel, startCluster, startFakeModel } from '@coppice/testing';
import { Conversation } from '../support/conversation';
import { EITHER_MODE } from '../support/mode';
import { type Llama, startLlama } from './llama-server';

const USAGE = 'npm run llama -- MODEL.gguf TEMPLATE.jinja [--server PATH]';
const CONTEXT_WINDOW = 49_152;
const MODEL = 'local/coder';

async function run(cluster: Cluster, session: Conversation, fake: FakeModel, llama: Llama): Promise<void> {
  const command = async (...args: string[]): Promise<void> => {
    const { exitCode, stderr } = await cluster.cli(args);
    assert.equal(exitCode, 0, stderr);
  };
  const goesOnAfter = async (what: string): Promise<void> => {
    const { outcome, answer, problem } = await session.turn('Say ok.');
    assert.equal(outcome, 'completed', `After ${what}: ${problem}`);
    console.log(`After ${what}, the model answers ${JSON.stringify(answer.slice(0, 60))}.`);
  };

  // Not every model can make a call, so the fake one makes them. It is stopped with a result still unanswered.
  writeFileSync(join(session.session.cwd, 'a.txt'), 'hello');
  const read = { name: 'read', arguments: { path: 'a.txt' } };
  fake.callTools([read, read]);
  fake.replyWith('It says hello.');
  await session.turn('Read a.txt.');
  fake.callTools([read]);
  const afterResult = fake.holdAfter();
  const reading = await session.send('Read it again.');
  await afterResult.reached;
  await session.abort(reading);
  await reading.result();
  await command('chat', '--session', session.id, '--model', MODEL, 'Say ok.');
  await goesOnAfter("another model's tool calls");
  await session.caughtUp();
  assert.equal(session.session.branch?.contextWindow, CONTEXT_WINDOW);
  console.log(`The window is the server's: ${CONTEXT_WINDOW} tokens.`);

  const toStop = llama.holdNext();
  const stopped = await session.send('This is stopped.');
  await toStop;
  await session.abort(stopped);
  assert.equal((await stopped.result()).outcome, 'interrupted');
  await goesOnAfter('a stop');

  const toSteer = llama.holdNext();
  await session.send('This is steered.');
  const release = await toSteer;
  await session.steer('Do this instead.');
  const steer = await session.steer('And this.');
  release();
  assert.equal((await steer.result()).outcome, 'completed');
  await goesOnAfter('a steer');

  llama.failNext();
  assert.equal((await session.turn('This fails.')).outcome, 'failed');
  await goesOnAfter('a failure');

  const compactions = async (): Promise<number> =>
    (await session.transcript()).filter((line) => line === 'compaction').length;
  await command('session', 'compact', session.id);
  assert.equal(await compactions(), 1);
  await goesOnAfter('a compaction');
  assert.deepEqual([...llama.refusals], []);

  // Hex takes far more tokens than Coppice estimates, so the server is the first to find the window full.
  for (let paste = 0; llama.refusals.length === 0; paste++) {
    assert.ok(paste < 4, 'The window never overflowed.');
    const hex = createHash('shake256', {
      outputLength: Math.round((CONTEXT_WINDOW * (0.25 + paste / 3)) / 2),
    })
      .update(`${paste}`)
      .digest('hex');
    const { outcome, problem } = await session.turn(`Say ok to this: ${hex}`);
    assert.equal(outcome, 'completed', problem);
  }
  assert.ok((await compactions()) > 1, 'The overflow led to no compaction.');
  await goesOnAfter('an overflow');
  assert.deepEqual(
    llama.refusals.filter((refusal) => !refusal.includes('exceed_context_size_error')),
    [],
  );
  console.log(
    `The server refused ${llama.refusals.length} of the requests, for their length and for nothing else.`,
  );
}

const { values, positionals } = parseArgs({
  options: { server: { type: 'string', default: 'llama-server' } },
  allowPositionals: true,
});
const [modelFile, templateFile] = positionals;
if (!modelFile || !templateFile) {
  console.error(`Usage: ${USAGE}`);
  process.exit(2);
}

const cleanUps: (() => unknown)[] = [];
try {
  const llama = await startLlama({
    program: values.server,
    modelFile,
    templateFile,
    contextWindow: CONTEXT_WINDOW,
  });
  cleanUps.push(() => llama.stop());
  const fake = await startFakeModel();
  cleanUps.push(() => fake.stop());
  const providers = { ...fake.config.providers, local: { baseUrl: llama.baseUrl } };
  const cluster = await startCluster(EITHER_MODE, { config: { ...fake.config, providers } });
  cleanUps.push(() => cluster.stop());
  const link = new GatewayLink(cluster.endpoint);
  cleanUps.push(() => link.close());
  const session = await Conversation.begin(link, { cwd: cluster.workDir });
  cleanUps.push(() => session.end());
  await run(cluster, session, fake, llama);
} finally {
  for (const cleanUp of cleanUps.reverse()) await cleanUp();
}
