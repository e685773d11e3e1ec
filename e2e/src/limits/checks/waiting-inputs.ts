import assert from 'node:assert/strict';
import { LIMITS } from '@coppice/protocol';
import { filled, PROSE, type Trial } from '../trial';

export async function checkWaitingInputs(trial: Trial): Promise<void> {
  const { inputs, watch } = trial.link.client;
  const held = trial.model.holdAfter('Working');
  const sessionId = await trial.chat(['--no-wait', 'Begin']);
  await held.reached;
  await trial.succeeds(['session', 'queue', sessionId, 'modes', '--follow-up', 'all']);

  const texts = Array.from(
    { length: LIMITS.waitingInputs },
    (_, index) => `${index} ${filled(PROSE, 16_384)}`,
  );
  for (const [index, text] of texts.entries())
    await inputs.submitInput({ sessionId, submissionId: `${index}`, message: { text, attachments: [] } });
  await trial.isRefused('1000 waiting inputs', ['chat', '--session', sessionId, 'One more']);

  held.release('Done');
  await watch.waitForInput({ sessionId, submissionId: `${texts.length - 1}` });
  const prompts = (await trial.thread(sessionId)).filter((kind) => kind.$case === 'userMessage').slice(1);
  assert.equal(prompts.length, texts.length);
  assert.ok(
    prompts.every(({ userMessage }, index) => userMessage.text === texts[index]),
    'The inputs came changed, or out of order.',
  );
  await trial.goesOn(sessionId);
}
