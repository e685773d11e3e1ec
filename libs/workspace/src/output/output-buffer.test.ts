import { expect, test } from 'vitest';
import fc from 'fast-check';
import { OutputBuffer } from './output-buffer';

test('output is kept whole or by its two ends, however it is cut into pieces', () => {
  fc.assert(
    fc.property(fc.array(fc.string({ maxLength: 120, size: 'max' })), (pieces) => {
      const buffer = new OutputBuffer(228);
      for (const piece of pieces) buffer.append(Buffer.from(piece));
      const all = pieces.join('');
      const ends = `${all.slice(0, 50)}\n[${all.length - 100} bytes weren't kept.]\n${all.slice(-50)}`;
      expect(buffer.contents().toString()).toBe(all.length <= 228 ? all : ends);
    }),
    { seed: 1 },
  );
});
