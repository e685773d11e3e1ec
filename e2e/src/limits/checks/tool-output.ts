import assert from 'node:assert/strict';
import { LIMITS, required } from '@coppice/protocol';
import { assertSame, filled, PROSE, type Trial } from '../trial';

const LIMIT = LIMITS.toolOutputBytes;

export async function checkToolOutput(trial: Trial): Promise<void> {
  for (const sizeBytes of [LIMIT - 1, LIMIT, LIMIT + 1, LIMITS.attachmentBytes, 8 * LIMITS.attachmentBytes]) {
    const output = `FIRST${filled(`${PROSE}\n`, sizeBytes - 9)}LAST`;
    await trial.save('output.txt', output);
    trial.model.callTools([{ name: 'bash', arguments: { command: 'cat output.txt' } }]);
    const sessionId = await trial.chat(['Print it']);
    const result = (await trial.thread(sessionId)).find((kind) => kind.$case === 'toolResult');
    const { text, fullOutput } = required(result, 'the result').toolResult;
    assertSame(trial.model.lastRequest?.messages.at(-1)?.text ?? '', text);

    if (sizeBytes <= LIMIT) {
      assertSame(text, output);
    } else {
      assert.match(text, /^FIRST[^]*blob:[^]*LAST$/);
      assert.ok(Buffer.byteLength(text) <= LIMIT, `The model got ${Buffer.byteLength(text)} bytes.`);
      const stored = await trial.readBlobs(sessionId, [fullOutput]);
      if (sizeBytes <= LIMITS.attachmentBytes) assertSame(stored, output);
      else assert.equal(`${stored.toString('utf8', 0, 5)} ${stored.subarray(-4).toString()}`, 'FIRST LAST');
    }
    await trial.goesOn(sessionId);
  }
}
