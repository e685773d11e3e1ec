import { Entry, EntryBody } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { UNKNOWN_SESSION, withEntries } from './session-memory';

const line = Buffer.alloc(9 * 2 ** 20);
const SUMMARY = { compaction: { summary: 'So far' } };
const PROMPT = { userMessage: { text: 'Go on' } };
const REPLY = { assistantMessage: { parts: [{ providerState: line }] } };
const FOREIGN = { foreignRecord: { line } };

function idsKeptOf(bodies) {
  const entries = bodies.map((body, index) => {
    const [[$case, value]] = Object.entries(body);
    return Entry.create({ id: index + 1, body: EntryBody.create({ kind: { $case, [$case]: value } }) });
  });
  const { context } = entries.reduce((known, entry) => withEntries(known, [entry]), UNKNOWN_SESSION);
  return context.map(({ id }) => id);
}

test('a context past 64 MB keeps its summary and its newest entries', () => {
  expect(idsKeptOf([SUMMARY, PROMPT, ...Array(9).fill(REPLY)])).toEqual([1, 5, 6, 7, 8, 9, 10, 11]);
});

test('records that no model reads go before any message', () => {
  expect(idsKeptOf([PROMPT, REPLY, ...Array(8).fill(FOREIGN)])).toEqual([1, 2, 5, 6, 7, 8, 9, 10]);
});
