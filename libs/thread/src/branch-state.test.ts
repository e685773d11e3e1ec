import { Entry } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { branchStateAfter } from './branch-state';

const after = (state, $case, body) =>
  branchStateAfter(state, Entry.fromPartial({ id: 1, body: { kind: { $case, [$case]: body } } }));

test("a reply's window outlasts a change of effort, and not a change of model", () => {
  const reply = { model: 'fake/coder', contextWindow: 8000, usage: { inputTokens: 90, outputTokens: 10 } };
  const replied = after(undefined, 'assistantMessage', reply);
  expect(after(replied, 'selection', { model: 'fake/coder', effort: 'high' }).contextWindow).toBe(8000);
  expect(after(replied, 'selection', { model: 'fake/thinker' })).toMatchObject({
    contextTokens: 100,
    contextWindow: 0,
  });
});
