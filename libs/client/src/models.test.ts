import { ModelChoice } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { modelSummary, orderModels } from './models';

test("ready models come first, and a maker's own before a reseller's", () => {
  const ordered = [
    { name: 'together/kimi', ready: true, isDefault: true },
    { name: 'openai/gpt-9', ready: true },
    { name: 'openai/gpt-10', ready: true },
    { name: 'azure/gpt-9', ready: true },
    { name: 'demo', ready: true },
    { name: 'anthropic/claude' },
    { name: 'amazon-bedrock/claude' },
  ].map((model) => ModelChoice.create(model));
  expect(orderModels(ordered.toReversed())).toEqual(ordered);
});

test.each([
  [
    { contextWindow: 1_048_576, prices: { inputUsd: 0.075, outputUsd: 0.3 } },
    '1M context · $0.075 in, $0.30 out',
  ],
  [{ contextWindow: 32_768, prices: { inputUsd: 0, outputUsd: 10 } }, '32k context · $0 in, $10 out'],
  [{ isDefault: true, ready: false }, 'default · not ready'],
  [{}, ''],
])('a summary has only what is known: %j', (facts, summary) => {
  expect(modelSummary(ModelChoice.create({ name: 'some/model', ready: true, ...facts }))).toBe(summary);
});
