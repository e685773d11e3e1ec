import { expect, test } from 'vitest';
import { applyPatch, parsePatch } from 'diff';
import fc from 'fast-check';
import { unifiedDiff } from './unified-diff';

test('a diff turns the old text into the new, at the lines that it names', () => {
  const text = (maxLength) =>
    fc.string({ unit: fc.constantFrom('a', 'é', 'è', '\n', '\n'), maxLength, size: 'max' });
  fc.assert(
    fc.property(text(200), text(20), text(20), text(200), (head, removed, added, tail) => {
      fc.pre(removed !== added);
      const [before, after] = [head + removed + tail, head + added + tail];
      const diff = unifiedDiff('a', Buffer.from(before), Buffer.from(after));
      expect(applyPatch(before, diff)).toBe(after);
      for (const { oldStart, oldLines, lines } of parsePatch(diff)[0].hunks) {
        const old = lines.filter((line) => /^[ -]/.test(line)).map((line) => line.slice(1));
        expect(old).toEqual(before.split('\n').slice(oldStart - 1, oldStart - 1 + oldLines));
      }
    }),
    { seed: 1, numRuns: 300 },
  );
});
