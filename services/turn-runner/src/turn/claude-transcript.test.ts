import { Entry, Session } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { claudeTranscript } from './claude-transcript';

test("a hook's transcript has the latest messages that fit in 512 KB", () => {
  const context = [...'abcde'].map((letter, index) =>
    Entry.create({
      id: index + 1,
      body: { kind: { $case: 'userMessage', userMessage: { text: letter.repeat(127 * 1024) } } },
    }),
  );
  const lines = claudeTranscript(Session.create(), context).trimEnd().split('\n');
  expect(lines.map((line) => JSON.parse(line).message.content[0])).toEqual([...'bcde']);
});
