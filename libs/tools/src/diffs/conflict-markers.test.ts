import { expect, test } from 'vitest';
import { hasConflictMarkers, withoutConflictMarkers } from './conflict-markers';

const ID = 'a'.repeat(40);

test.each(['\n', '\r\n'])('only the markers and the base go, with the line end %j', (end) => {
  const file = (...lines) => Buffer.from(lines.join(end));
  const conflict = [`<<<<<<< ${ID}`, 'ours', '||||||| aaaaaaa', 'base', '=======', 'theirs', `>>>>>>> ${ID}`];
  const marked = file('Title', '=======', ...conflict, 'é');
  expect([hasConflictMarkers(marked), hasConflictMarkers(file('<<<<<<< HEAD', ''))]).toEqual([true, false]);
  expect(withoutConflictMarkers(marked)).toEqual(file('Title', '=======', 'ours', 'theirs', 'é'));
});
