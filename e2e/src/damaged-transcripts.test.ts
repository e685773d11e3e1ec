import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { enumName, ExportFormat, Outcome, TreeFilter } from '@coppice/protocol';
import { damagedFiles, damageSettings } from '@coppice/transcripts/damage';
import { importTranscript, openTranscript } from '@coppice/transcripts/read';
import { expect, test } from 'vitest';
import { ANY_MODE, useWorld } from './support/world';

const world = useWorld(ANY_MODE);
const { seed, count } = damageSettings(12);
const REFUSAL =
  /^It (has no valid header: line \d+|is empty|holds no conversation|is in UTF-16)|^Line \d+ .* over the limit/;

async function exported(sessionId, format) {
  const chunks = [];
  for await (const { chunk } of world.link.client.exports.exportSession({ sessionId, format }))
    chunks.push(chunk);
  return Buffer.concat(chunks);
}

async function showContinueAndExport(sessionId, cwd) {
  const { sessions, tree, inputs, watch } = world.link.client;
  await tree.readTree({ sessionId, filter: TreeFilter.ALL });
  await tree.readThread({ sessionId });
  await sessions.getContext({ sessionId });

  await sessions.moveSession({ sessionId, cwd });
  const input = { sessionId, submissionId: randomUUID() };
  await inputs.submitInput({ ...input, message: { text: 'Go on' } });
  const { outcome, run } = (await watch.waitForInput(input)).status;
  if (outcome !== Outcome.COMPLETED)
    throw new Error(`${enumName(Outcome, outcome)}: ${run?.problem?.message}`);

  expect(String(await exported(sessionId, ExportFormat.HTML))).toContain('Go on');
  const path = join(cwd, 'export.jsonl');
  writeFileSync(path, await exported(sessionId, ExportFormat.JSONL));
  const copy = await importTranscript(world.link, await openTranscript(path), {
    profile: 'copies',
    fallbackCwd: cwd,
  });
  expect(copy.session.counts).toEqual((await sessions.getSession({ sessionId })).session.counts);
}

test(
  'a damaged transcript is refused with the cause, or is a session that can be shown, continued and exported',
  async () => {
    const [folder, cwd] = [world.newDirectory(), world.newDirectory()];
    const stories = new Map();
    for (const { story, bytes } of damagedFiles(seed, count)) {
      const path = join(folder, `${stories.size}.jsonl`);
      writeFileSync(path, bytes);
      stories.set(path, story);
    }
    world.cluster.writeConfig(world.config(), 'copies');
    world.model.respondBy(() => 'Fine');

    const { sessions, failures } = (await world.cluster.cli(['session', 'import', folder, '--json'])).json;
    const faults = failures
      .filter(({ error }) => !REFUSAL.test(error.message))
      .map(({ path, error }) => `${stories.get(path)}: ${error.message}`);
    for (const { sessionId, path } of sessions)
      await showContinueAndExport(sessionId, cwd).catch((error) =>
        faults.push(`${stories.get(path)}: ${error}`),
      );

    expect(faults).toEqual([]);
    expect(sessions.length).toBeGreaterThan(count * 0.7);
    expect(world.cluster.logs().match(/^.*"level":"(error|fatal)".*$/gm)).toBeNull();
  },
  60_000 + count * 2000,
);

test('absurd counts and an overlong directory are dropped, and the session goes on', async () => {
  const [most, cwd] = [Number.MAX_SAFE_INTEGER, world.newDirectory()];
  const reply = { role: 'assistant', content: 'Done', usage: { input: most, output: most } };
  const records = [
    { type: 'session', id: 'absurd', cwd: `/${'long'.repeat(2000)}` },
    { type: 'message', message: { role: 'user', content: 'Hello' } },
    { type: 'message', message: reply },
    ...[{ inputTokens: most, outputTokens: most }, { inputTokens: 2 * most }, { costUsd: 'NaN' }].map(
      (usage) => ({
        type: 'message',
        message: reply,
        coppice: { body: { assistantMessage: { usage } } },
      }),
    ),
  ];
  const path = join(cwd, 'absurd.jsonl');
  writeFileSync(path, records.map((record) => JSON.stringify(record)).join('\n'));
  const { session } = await importTranscript(world.link, await openTranscript(path), {
    profile: 'default',
    fallbackCwd: cwd,
  });
  expect(session).toMatchObject({ cwd, counts: { assistantMessages: 4 }, branch: { contextTokens: 0 } });

  world.cluster.writeConfig(world.config(), 'copies');
  world.model.replyWith({ text: 'Fine', usage: { inputTokens: most, outputTokens: most } });
  await showContinueAndExport(session.id, cwd);
});

test('the API refuses an imported count that could not be summed', async () => {
  const assistantMessage = { usage: { inputTokens: Number.MAX_SAFE_INTEGER, outputTokens: 2 } };
  const entry = { aliases: ['a'], line: 7, body: { kind: { $case: 'assistantMessage', assistantMessage } } };
  async function* requests() {
    yield { source: { format: 'pi', id: 'sum' }, session: { cwd: '/' }, entries: [entry], end: {} };
  }
  await expect(world.link.client.imports.importSession(requests())).rejects.toThrow(
    'line 7 has a number outside',
  );
});
