import { expect, test } from 'vitest';
import fc from 'fast-check';
import { MessageCutter } from './message-cutter';

function encode([type, body]) {
  const message = Buffer.concat([Buffer.from(type), Buffer.alloc(4), body]);
  message.writeUInt32BE(4 + body.length, 1);
  return message;
}

test('however the stream is split, each message is passed on whole, as soon as it is whole', () => {
  const messages = fc.array(fc.tuple(fc.constantFrom('P', 'B', 'S'), fc.uint8Array({ maxLength: 20 })));
  const chunkSizes = fc.array(fc.integer({ min: 1, max: 40 }), { minLength: 1 });
  const property = fc.property(messages, chunkSizes, (parts, sizes) => {
    const encoded = parts.map(encode);
    const stream = Buffer.concat(encoded);
    const ends = encoded.map((_, index) => Buffer.concat(encoded.slice(0, index + 1)).length);
    const cutter = new MessageCutter();
    let passedOn = Buffer.alloc(0);
    for (let fed = 0, turn = 0; fed < stream.length; turn++) {
      const whole = cutter.push(stream.subarray(fed, (fed += sizes[turn % sizes.length])));
      const last = ends.findLastIndex((end) => end <= fed);
      if (whole) {
        passedOn = Buffer.concat([passedOn, whole.bytes]);
        expect(whole.lastType).toBe(parts[last][0]);
      }
      expect(passedOn).toEqual(stream.subarray(0, ends[last] ?? 0));
    }
  });
  fc.assert(property, { seed: 1 });
});
