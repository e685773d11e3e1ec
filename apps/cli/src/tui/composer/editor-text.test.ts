import { expect, test } from '@jest/globals';
import { returnedText, submittedText } from './editor-text';
import { parseEntry } from './parse-entry';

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
  expect(parseEntry(submitted).kind).toBe(kind);
  expect(submitted).not.toContain('␣');
});

test('a folded paste is a command only after a ! that shows', () => {
  expect(submittedText('[paste #1 +20 lines]', '![logo](a.png)\nrm it')).toBe(' ![logo](a.png)\nrm it');
  expect(submittedText('![paste #1 +20 lines]', '!make\nmake test')).toBe('!make\nmake test');
});
