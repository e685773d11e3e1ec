import { expect, test } from '@jest/globals';
import { ghostText } from './ghost-text';

test.each([
  ['run the tests and commit', 40, 'run the tests and commit · tab to accept'],
  ['run the tests and commit', 32, 'run the tests a… · tab to accept'],
  ['run the tests and commit', 31, 'run the tests and commit'],
  ['run the tests and commit', 10, 'run the t…'],
  ['yes', 19, 'yes · tab to accept'],
  ['テストを実行してコミットして', 33, 'テストを実行して… · tab to accept'],
])('%s in %i cells', (prediction, width, row) => {
  expect(ghostText(prediction, 'tab', width)).toBe(row);
});
