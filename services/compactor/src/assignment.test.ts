import { Entry, SummaryOrder, SummaryReason } from '@coppice/protocol';
import { compactionBudget, uncheckedPrompts } from '@coppice/thread';
import { expect, test } from 'vitest';
import { assignmentOf } from './assignment';

const prompt = (text) => ({ $case: 'userMessage', userMessage: { text } });
const reply = {
  $case: 'assistantMessage',
  assistantMessage: { parts: [{ part: { $case: 'text', text: 'Ok' } }] },
};
const checked = (promptId) => ({ $case: 'hookRun', hookRun: { promptId } });

test('a compaction keeps the prompts that await their hooks, so that the next turn checks them', () => {
  const kinds = [prompt('One'), reply, prompt('Two'), checked(3), prompt('hunter2'), prompt('Go on')];
  const context = kinds.map((kind, index) =>
    Entry.create({ id: index + 1, parentId: index, body: { kind } }),
  );
  const order = SummaryOrder.create({ reason: SummaryReason.REQUESTED });
  const budget = compactionBudget(100_000, { reserveTokens: 16_384, keepRecentTokens: 20_000 });
  const withheldIds = uncheckedPrompts(context).map(({ id }) => id);

  const { entries, entryOf } = assignmentOf(order, context, budget, { withheldIds });
  const body = entryOf('A summary');
  expect([entries.map(({ id }) => id), body.kind.compaction.firstKeptId]).toEqual([[1, 2, 3, 4], 5]);
  expect(JSON.stringify(body)).not.toContain('hunter2');
  expect(uncheckedPrompts([...context, Entry.create({ id: 7, body })]).map(({ id }) => id)).toEqual([5, 6]);
});
