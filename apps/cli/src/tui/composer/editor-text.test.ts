import { expect, test } from 'vitest';
import { parseTyped } from './draft';
import { editablePaste, predictionRow, returnedText, submittedText } from './editor-text';

const prompt = (text) => ({ text, attachments: [] });
const command = (text) => ({ ...prompt(text), isCommand: true });

test.each([
  [[command('!make')], '', '!make', 'shell'],
  [[prompt(''), command('/new')], '', '/new', 'command'],
  [[command('!make')], 'rm the cache', '␣!make\n\nrm the cache', 'prompt'],
  [[command('/compact'), command('!make')], '', '␣/compact\n\n!make', 'prompt'],
  [[prompt('!important is ignored')], '', '␣!important is ignored', 'prompt'],
  [[prompt(' /tmp is full')], '', '␣/tmp is full', 'prompt'],
  [[prompt('\n!make')], '', '␣\n!make', 'prompt'],
  [[prompt('/etc/hosts is wrong')], '', '/etc/hosts is wrong', 'prompt'],
  [[prompt('first')], '␣!make\n\nlast', 'first\n\n!make\n\nlast', 'prompt'],
])('%j before %j shows as %j, a %s', (drafts, edited, shown, kind) => {
  const { returned, rest } = returnedText(drafts, edited);
  expect(returned + rest).toBe(shown);
  const submitted = submittedText(shown, shown);
  expect(parseTyped(submitted).kind).toBe(kind);
  expect(submitted).not.toContain('␣');
});

test.each([
  ['![logo](a.png)\n# Title\nrm -r build', 'prompt'],
  ['![logo](a.png)', 'prompt'],
  ['![logo][ref]\r\nrm -r build', 'prompt'],
  ['!!! note\rrm -r build', 'prompt'],
  ['!keep.log\x1b[106;5ubuild/', 'prompt'],
  ['/dist\n/node_modules', 'prompt'],
  ['!make\n', 'shell'],
  ['![ -f a ] && make', 'shell'],
  ['/compact', 'command'],
])('%j, pasted into an empty composer, is a %s', (pasted, kind) => {
  const shown = editablePaste(pasted, true);
  expect(parseTyped(submittedText(shown, shown)).kind).toBe(kind);
});

test('a paste after a typed ! is left as it is', () => {
  expect(editablePaste('!make\nmake test', false)).toBe('!make\nmake test');
});

test('a folded paste is a command only after a ! that shows', () => {
  expect(submittedText('[paste #1 +20 lines]', '!important\nrm it')).toBe(' !important\nrm it');
  expect(submittedText('![paste #1 +20 lines]', '!make\nmake test')).toBe('!make\nmake test');
});

test.each([
  ['run the tests and commit', 40, 'run the tests and commit · tab to accept'],
  ['run the tests and commit', 32, 'run the tests a… · tab to accept'],
  ['run the tests and commit', 31, 'run the tests and commit'],
  ['run the tests and commit', 10, 'run the t…'],
  ['yes', 19, 'yes · tab to accept'],
  ['テストを実行してコミットして', 33, 'テストを実行して… · tab to accept'],
])('%s in %i cells', (prediction, width, row) => {
  expect(predictionRow(prediction, 'tab', width)).toBe(row);
});
