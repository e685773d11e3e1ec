import { Entry, StopReason, ToolStatus } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { renderEntry } from './entry';

const bodyOf = ($case, value) =>
  String(renderEntry(Entry.create({ body: { kind: { $case, [$case]: value } } }))).replace(
    /^<template .*?>/,
    '',
  );

test.each([
  ['compaction', { summary: 'Gist' }, 'The context was compacted.'],
  ['assistantMessage', { stopReason: StopReason.FAILED }, 'The reply was cut short by an error.'],
  ['toolResult', { toolName: 'bash', status: ToolStatus.OUTCOME_UNKNOWN }, '>outcome unknown<'],
  ['selection', { model: 'a/b', planning: true }, 'Model: a/b. Tools: all. Plan mode.'],
  [
    'answeredQuestion',
    { answeredBy: 'owner', answer: { kind: { $case: 'deny', deny: '<no>' } } },
    'Denied by owner: &lt;no&gt;',
  ],
  ['note', { source: 'shell', text: '$ ls\na.ts', outsideContext: true }, '$ ls · a.ts (not for the model)'],
  ['foreignRecord', { line: Buffer.from('{"kept":1}') }, 'kept'],
])("an export shows a %s in the clients' words", (kind, value, words) => {
  expect(bodyOf(kind, value)).toContain(words);
});
