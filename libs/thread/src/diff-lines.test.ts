import { FileDiff } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { commentOn, commentsMessage, parseDiff } from './diff-lines';
import { reviewPrompt } from './review-prompt';

const DIFF = [
  ...['--- a/q.sql', '+++ b/q.sql', '@@ -9,2 +9,2 @@', ' select\r', '--- old', '+++ new'],
  ...['\\ No newline at end of file', '--- a/q.sql', '+++ b/q.sql', '@@ -0,0 +1 @@', '+top', ''],
].join('\n');

test('lines are numbered in both versions, and one that looks like a header is still a line', () => {
  expect(parseDiff(DIFF).map(Object.values)).toEqual([
    ['hunk', '@@ -9,2 +9,2 @@', 0, 0],
    ['context', 'select', 9, 9],
    ['removed', '-- old', 10, 0],
    ['added', '++ new', 0, 10],
    ['remark', '\\ No newline at end of file', 0, 0],
    ['hunk', '@@ -0,0 +1 @@', 0, 0],
    ['added', 'top', 0, 1],
  ]);
  expect(parseDiff('')).toEqual([]);
});

test('comments become one message, by file and line', () => {
  const [hunk, context, removed] = parseDiff(DIFF);
  const comments = [
    commentOn('q.sql', removed, 'Keep this'),
    commentOn('q.sql', context, 'Why?\n'),
    commentOn('a', hunk, 'Rename it'),
  ];
  expect(commentsMessage(comments).split('\n\n').slice(1)).toEqual([
    'a\nRename it',
    'q.sql:9\n> select\nWhy?',
    'q.sql, removed line 10\n> -- old\nKeep this',
  ]);
});

test("a review's prompt is bounded, and names the diffs that it leaves out", () => {
  const files = [
    FileDiff.create({ path: 'huge', diff: '+x\n'.repeat(80_000) }),
    FileDiff.create({ path: 'q.sql', diff: DIFF }),
  ];
  const prompt = reviewPrompt({ prompts: ['First', 'x'.repeat(100_000), 'Last'], files });
  expect(prompt.length).toBeLessThan(10_000);
  expect(prompt).toMatch(/First[^]*Last[^]*huge: its diff is left out[^]*\+top/);
});
