import { randomUUID } from 'node:crypto';
import { createWriteStream } from 'node:fs';
import { pipeline } from 'node:stream/promises';
import { createTextSource } from './varied-text';

const USAGE = { input: 900, output: 200, cacheRead: 40_000, cacheWrite: 0, totalTokens: 41_100 };
const ENTRIES_BETWEEN_COMPACTIONS = 500;

/** Writes a transcript of pi's, of 1.3 KB an entry: turns of a prompt, a call, its result and an answer. */
export function writeTranscript(path: string, entries: number): Promise<void> {
  return pipeline(lines(entries), createWriteStream(path));
}

function* lines(entries: number): Generator<string> {
  const nextText = createTextSource();
  const text = (bytes: number): object => ({ type: 'text', text: nextText(bytes) });
  // Odd multiples are all different, and as scattered as real ids are.
  const idOf = (index: number): string => (Math.imul(index, 0x9e3779b1) >>> 0).toString(16).padStart(8, '0');
  const reply = { role: 'assistant', provider: 'anthropic', model: 'claude', usage: USAGE };

  function messageAt(index: number): object {
    if (index % 4 === 1) return { role: 'user', content: [text(400)] };
    if (index % 4 === 0) return { ...reply, content: [text(1000)], stopReason: 'stop' };
    if (index % 4 === 3) {
      return { role: 'toolResult', toolCallId: `call_${index - 1}`, toolName: 'bash', content: [text(2400)] };
    }
    const call = {
      type: 'toolCall',
      id: `call_${index}`,
      name: 'bash',
      arguments: { command: nextText(60) },
    };
    return { ...reply, content: [text(260), call], stopReason: 'toolUse' };
  }

  yield `${JSON.stringify({ type: 'session', version: 3, id: randomUUID(), cwd: '/project' })}\n`;
  for (let index = 1; index <= entries; index++) {
    const content =
      index % ENTRIES_BETWEEN_COMPACTIONS === 0
        ? { type: 'compaction', summary: nextText(), firstKeptEntryId: idOf(index - 39) }
        : { type: 'message', message: messageAt(index) };
    const timestamp = new Date(Date.UTC(2026, 0) + index * 1000);
    yield `${JSON.stringify({ id: idOf(index), parentId: index > 1 ? idOf(index - 1) : null, timestamp, ...content })}\n`;
  }
}
