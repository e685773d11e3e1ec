import assert from 'node:assert/strict';
import { LIMITS } from '@coppice/protocol';
import { toolCallsOf } from '@coppice/thread';
import { callLine, headerLine, messageLine } from '../pi-lines';
import { filled, MB, type Trial } from '../trial';

const LIMIT = LIMITS.jsonNesting;
/** The record, its message, the content and the call. */
const LEVELS_ABOVE_ARGUMENTS = 4;
/** The record, its type, its message, the role and the content. */
const VALUES_AROUND_BLOCKS = 5;

const nested = (levels: number): string => `${'{"a":'.repeat(levels)}1${'}'.repeat(levels)}`;

export async function checkNesting(trial: Trial): Promise<void> {
  for (const levels of [LIMIT - 1, LIMIT, LIMIT + 1]) {
    const written = nested(levels - LEVELS_ABOVE_ARGUMENTS);
    const path = await saveWith(trial, callLine('call', JSON.parse(written)));
    if (levels > LIMIT) await trial.isRefused('256 levels', ['session', 'import', path]);
    else await checkImportedCall(trial, path, written);

    trial.model.callTools([{ name: 'bash', arguments: `{"command":"true","more":${nested(levels - 1)}}` }]);
    const sessionId = await trial.chat(['Run it']);
    const result = (await trial.thread(sessionId)).find((kind) => kind.$case === 'toolResult')?.toolResult;
    // No built-in tool takes nested arguments, so within the limit the answer is about the key.
    assert.match(result?.text ?? '', levels > LIMIT ? /256 levels/ : /Unrecognized key: "more"/);
    await trial.goesOn(sessionId);
  }
}

/** Parsed, small values take some twenty times the memory of their text. */
export async function checkValues(trial: Trial): Promise<void> {
  const blocks = (count: number): string => `[${'{},'.repeat(count - 1)}{}]`;
  for (const role of ['user', 'assistant']) {
    const lineOf = (values: number): string =>
      `{"type":"message","message":{"role":"${role}","content":${blocks(values - VALUES_AROUND_BLOCKS)}}}\n`;
    await trial.goesOn(await trial.imports(await saveWith(trial, lineOf(LIMITS.jsonValues))));
    const path = await saveWith(trial, lineOf(LIMITS.jsonValues + 1));
    await trial.isRefused('1,000,000 JSON values', ['session', 'import', path]);
  }
  const crowded = `{"a":${blocks(20 * MB)}}`;
  await trial.isRefused('1,000,000 JSON values', ['session', 'import', await saveWith(trial, crowded)]);
  // Within a text they are no values of the line, but a call's arguments are parsed too.
  for (const written of [crowded, `{"a":${filled('[', 60 * MB)}`, `{"a":${blocks(LIMITS.jsonValues - 2)}}`])
    await trial.goesOn(await trial.imports(await saveWith(trial, callLine('call', written))));
}

async function checkImportedCall(trial: Trial, path: string, written: string): Promise<void> {
  const sessionId = await trial.imports(path);
  const reply = (await trial.thread(sessionId)).find((kind) => kind.$case === 'assistantMessage');
  assert.equal(reply && toolCallsOf(reply.assistantMessage)[0]?.arguments, written);
  await trial.goesOn(sessionId);
}

function saveWith(trial: Trial, line: string): Promise<string> {
  const opening = [headerLine(trial.cluster.workDir), messageLine({ role: 'user', content: 'Build' })];
  return trial.save('json.jsonl', [...opening, line]);
}
