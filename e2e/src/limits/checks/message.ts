import assert from 'node:assert/strict';
import { LIMITS } from '@coppice/protocol';
import { assertSame, filled, PROSE, type Trial } from '../trial';

const LIMIT = LIMITS.messageTextBytes;

export async function checkMessage(trial: Trial): Promise<void> {
  // JSON spells a control character with six bytes, so the last makes the longest line of an export.
  for (const text of [filled(PROSE, LIMIT - 1), filled('語\n', LIMIT), filled('\x01', LIMIT)]) {
    const sessionId = await trial.chat(['-'], text);
    const prompt = (await trial.thread(sessionId)).find((kind) => kind.$case === 'userMessage');
    assertSame(prompt?.userMessage.text ?? '', text);
    await trial.isRefused('8 MB', ['chat', '--session', sessionId, '-'], filled(PROSE, LIMIT + 1));
    await trial.goesOn(sessionId);
  }
  // The command refuses by itself, and the gateway must too.
  const sessionId = await trial.chat(['Hello']);
  const message = { text: filled('語', LIMIT + 1), attachments: [] };
  await assert.rejects(
    trial.link.client.inputs.submitInput({ sessionId, submissionId: 'over', message }),
    /8 MB/,
  );
  await assert.rejects(trial.link.client.inputs.getInput({ sessionId, submissionId: 'over' }));
}
