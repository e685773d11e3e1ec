import { enumName, PredictionOutcome } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { readSuggestion } from './suggestion';

const of = (suggestion) => JSON.stringify({ suggestion });

test.each([
  ['plain JSON', of('run the tests'), 'predicted', 'run the tests'],
  ['JSON among words', `Here:\n\`\`\`json\n${of('use {a}')}\n\`\`\``, 'predicted', 'use {a}'],
  ['line ends', of(' one \r\n\r\n two\u2028three '), 'predicted', 'one two three'],
  ['escapes for a terminal', of('a\x1b[2J\x9b\0b\ud800'), 'predicted', 'a [2J b\ufffd'],
  ['the longest', of('🌳'.repeat(1000)), 'predicted', '🌳'.repeat(1000)],
  ['null', of(null), 'none', undefined],
  ['a blank', of(' \n'), 'none', undefined],
  ['one too long', of('a'.repeat(1001)), 'unavailable', undefined],
  ['a number', of(7), 'unavailable', undefined],
  ['another key', '{"text":"go"}', 'unavailable', undefined],
  ['a cut reply', '{"suggestion":"go', 'unavailable', undefined],
  ['no reply', '', 'unavailable', undefined],
])('reads %s', (_, reply, outcome, text) => {
  const verdict = readSuggestion(reply);
  expect([enumName(PredictionOutcome, verdict.outcome), verdict.text]).toEqual([outcome, text]);
});
