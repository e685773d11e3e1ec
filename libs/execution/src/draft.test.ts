import { setImmediate as nextTurn } from 'node:timers/promises';
import { createLocalBus, executionDraft, sessionDeltas } from '@coppice/bus';
import { Channel, Delta } from '@coppice/protocol';
import { silentLogger } from '@coppice/runtime';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { Draft, DraftFlusher } from './draft';

const { TEXT, REASONING, TOOL_OUTPUT } = Channel;
let bus, flusher, draft, published;

beforeEach(async () => {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'] });
  bus = createLocalBus(silentLogger);
  published = [];
  await bus.subscribe(sessionDeltas('session'), (delta) => published.push(delta));
  flusher = new DraftFlusher();
  draft = new Draft(bus, flusher, { id: 'run', sessionId: 'session', executionId: 'execution' });
  draft.begin(7, '');
});
afterEach(() => {
  vi.useRealTimers();
  return draft.close();
});

async function write(channel, ...pieces) {
  for (const piece of pieces) {
    draft.add(channel, piece);
    draft.flush();
  }
  await nextTurn();
}
const brief = (deltas) => deltas.map(({ channel, offset, text }) => [channel, offset, text]);
const ask = (draftId, ...known) =>
  bus.ask(executionDraft('execution'), { draftId, known: known.map((part) => Delta.create(part)) }, 10_000);

test('the first piece goes out at once, and those close behind it together', async () => {
  for (const piece of ['é', 'b', 'c']) draft.add(TEXT, piece);
  await write(REASONING, 'why');

  expect(brief(published)).toEqual([
    [TEXT, 0, 'é'],
    [TEXT, 2, 'bc'],
    [REASONING, 0, 'why'],
  ]);
});

test("a worker's drafts go out together, after the interval", async () => {
  const other = new Draft(bus, flusher, { id: 'other', sessionId: 'session', executionId: 'other' });
  other.begin(1, '');
  draft.add(TEXT, 'a');
  other.add(TEXT, 'b');
  draft.add(TEXT, 'c');
  await nextTurn();
  expect(published.map(({ text }) => text)).toEqual(['a']);

  vi.advanceTimersByTime(20);
  await nextTurn();
  expect(published.map(({ text }) => text)).toEqual(['a', 'b', 'c']);
  await other.close();
});

test('a character that comes in two halves goes out whole', async () => {
  await write(TEXT, 'a\ud83c', '\udf33b', '\ud83c', 'c');

  expect(published.map(({ text }) => text)).toEqual(['a', '🌳b', '\ufffdc']);
});

test('an asker gets what it lacks of the current draft, and nothing of another', async () => {
  await write(REASONING, 'why');
  await write(TEXT, 'one ', 'two ', 'three');

  expect(brief((await ask(7, { channel: TEXT, offset: 4 })).deltas)).toEqual([
    [REASONING, 0, 'why'],
    [TEXT, 4, 'two three'],
  ]);
  draft.begin(9, '');
  await write(TEXT, 'anew');
  expect((await ask(7)).deltas).toEqual([]);
  expect(brief((await ask(9)).deltas)).toEqual([[TEXT, 0, 'anew']]);
});

test("a command's endless output stops being streamed", async () => {
  await write(TOOL_OUTPUT, ...Array(40).fill('x'.repeat(100_000)));

  expect(published.reduce((bytes, { text }) => bytes + text.length, 0)).toBe(2_100_000);
});

test('a closed draft neither sends nor answers', async () => {
  await draft.close();
  await write(TOOL_OUTPUT, 'late');

  expect([published, await ask(0)]).toEqual([[], undefined]);
});
