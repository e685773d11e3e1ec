import assert from 'node:assert/strict';
import { callLine, headerLine, messageLine, resultLine } from '../pi-lines';
import { filled, MB, PROSE, type Trial } from '../trial';

const OUTPUT_BYTES = 48 * 1024;
/** As text in memory, this is more than the heap's cap. */
const TURNS = Math.ceil((300 * MB) / OUTPUT_BYTES);

/** It has no compaction, so all of it is the context of the next prompt. */
export async function checkLargeTranscript(trial: Trial): Promise<void> {
  const sessionId = await trial.imports(await trial.save('large.jsonl', linesOf(trial.cluster.workDir)));
  const { session } = await trial.link.client.sessions.getSession({ sessionId });
  assert.equal(session?.counts?.entries, 3 * TURNS);
  await trial.goesOn(sessionId);
}

function* linesOf(cwd: string): Generator<string> {
  const output = filled(`${PROSE}\n`, OUTPUT_BYTES);
  yield headerLine(cwd);
  for (let turn = 0; turn < TURNS; turn++)
    yield (
      messageLine({ role: 'user', content: `Build ${turn}` }) +
      callLine(`c${turn}`) +
      resultLine(`c${turn}`, output)
    );
}
