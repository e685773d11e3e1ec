import { EntryBody } from '@coppice/protocol';
import { expect, test } from 'vitest';
import { extendChanges, standingChanges } from './file-trails';

/** `ab` is a call that changes the version a to b, and `AB` a rewind that does. */
function standingAfter(steps) {
  const files = new Map();
  for (const step of steps.split(' ')) {
    const [before, after] = [...step.toLowerCase()].map((sha256) => ({ sha256 }));
    const $case = step === step.toLowerCase() ? 'toolResult' : 'leafMove';
    extendChanges(
      files,
      EntryBody.create({ kind: { $case, [$case]: { fileChanges: [{ path: 'f', before, after }] } } }),
    );
  }
  return standingChanges(files.get('f'))
    .map(({ before, after }) => before.sha256 + after.sha256)
    .join(' ');
}

// The version p is always a person's.
test.each([
  ['ab bc', 'ac'],
  ['ab ba', ''],
  ['ab pc', 'ab pc'],
  ['ab ac', 'ac'],
  ['ab pa', 'ab pa'],
  ['ab BA', ''],
  ['ab BA AB', 'ab'],
  ['ab PA', ''],
  ['ab PA AP', 'ab'],
  ['ab PA ad', 'ad'],
  ['ab PA ad DP', 'ab'],
  ['ab pc CP', 'ab'],
  ['ab pc CA', ''],
  ['ab pc CA AC', 'ab pc'],
])("after %s, the session's changes are '%s'", (steps, standing) => {
  expect(standingAfter(steps)).toBe(standing);
});
