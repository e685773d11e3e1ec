import { randomBytes } from 'node:crypto';
import { LIMITS } from '@coppice/protocol';
import { assertSame, filled, PROSE, type Trial } from '../trial';

const LIMIT = LIMITS.attachmentBytes;

export async function checkAttachment(trial: Trial): Promise<void> {
  const tooLarge = await trial.save('over.bin', randomBytes(LIMIT + 1));
  for (const content of [randomBytes(LIMIT - 1), filled(`${PROSE}\n`, LIMIT)]) {
    const sessionId = await trial.chat(['--attach', await trial.save('attached', content), 'Read this']);
    const prompt = (await trial.thread(sessionId)).find((kind) => kind.$case === 'userMessage');
    assertSame(await trial.readBlobs(sessionId, [prompt?.userMessage.attachments[0]?.blob]), content);
    await trial.isRefused('32 MB', ['chat', '--session', sessionId, '--attach', tooLarge, 'And this']);
    await trial.goesOn(sessionId);
  }
}
