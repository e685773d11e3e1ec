import assert from 'node:assert/strict';
import { LIMITS } from '@coppice/protocol';
import { callLine, headerLine, messageLine, resultLine } from '../pi-lines';
import { filled, PROSE, type Trial } from '../trial';

const LIMIT = LIMITS.transcriptLineBytes;

type LineOf = (text: string) => string;
const promptLine: LineOf = (content) => messageLine({ role: 'user', content });

export async function checkLine(trial: Trial): Promise<void> {
  const cases: [LineOf, number][] = [
    [promptLine, LIMIT - 1],
    [(text) => resultLine('call', text), LIMIT],
    [(content) => callLine('other', { path: 'notes.md', content }), LIMIT],
    [(text) => `${JSON.stringify({ type: 'unknown', text })}\n`, LIMIT],
  ];
  for (const [lineOf, sizeBytes] of cases) {
    const text = textFor(lineOf, sizeBytes);
    const sessionId = await trial.imports(await saveWith(trial, lineOf(text)));
    const note = (await trial.thread(sessionId)).find((kind) => kind.$case === 'note');
    const whole = await trial.readBlobs(sessionId, note?.note.attachments.map(({ blob }) => blob) ?? []);
    assert.ok(whole.includes(text), 'The blobs lack some of the text.');
    await trial.goesOn(sessionId);
  }
  const tooLong = promptLine(textFor(promptLine, LIMIT + 1));
  await trial.isRefused('64 MB', ['session', 'import', await saveWith(trial, tooLong)]);
}

function textFor(lineOf: LineOf, lineBytes: number): string {
  return filled(PROSE, lineBytes - Buffer.byteLength(lineOf('').trimEnd()));
}

function saveWith(trial: Trial, line: string): Promise<string> {
  return trial.save('long.jsonl', [
    headerLine(trial.cluster.workDir),
    promptLine('Build'),
    callLine('call'),
    line,
  ]);
}
