import { Entry, StopReason } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { endsFinishedTurn } from './turn-end';

const text = (said) => ({ $case: 'text', text: said });

test.each([
  ['an answer', true, StopReason.FINISHED, text('Done')],
  ['a reply cut at the output limit', false, StopReason.LENGTH, text('Do')],
  ['a stopped reply', false, StopReason.STOPPED, text('Do')],
  ['a blank reply', false, StopReason.FINISHED, text(' \n')],
  ['reasoning alone', false, StopReason.FINISHED, { $case: 'reasoning', reasoning: 'Hm' }],
])('whether %s finishes a turn: %s', (_, expected, stopReason, part) => {
  const kind = { $case: 'assistantMessage', assistantMessage: { stopReason, parts: [{ part }] } };
  expect(endsFinishedTurn([Entry.create({ body: { kind } })])).toBe(expected);
});
