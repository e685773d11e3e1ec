import { expect, test } from 'vitest';
import jpeg from '@jimp/js-jpeg';
import { decodeReducedJpeg } from './decode-reduced-jpeg';

const ORANGE = [250, 120, 10, 255];
const photo = jpeg().encode({
  width: 160,
  height: 81,
  data: Buffer.alloc(160 * 81 * 4, Buffer.from(ORANGE)),
});
/** 8 by 8 pixels of full magenta and yellow, and half black. */
const IN_INKS =
  '/9j/7gAOQWRvYmUAZAAAAAAA/9sAQwABAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB/8AAFAgACAAIBEMRAE0RAFkRAEsRAP/EABYAAQEBAAAAAAAAAAAAAAAAAAsACv/EABQQAQAAAAAAAAAAAAAAAAAAAAD/2gAOBEMATQBZAEsAAD8A38D/AMf+n//Z';

const near = (channels) => channels.map((value) => expect.closeTo(value, -1));

test.each([
  [10, 20, 11],
  [41, 60, 31],
  [500, 160, 81],
])('for a side of %i, it is decoded at %i by %i', (side, width, height) => {
  const { data, ...size } = decodeReducedJpeg(photo, side);
  expect(size).toEqual({ width, height });
  expect([...data.subarray(-4)]).toEqual(near(ORANGE));
});

test('inks become light', () => {
  const { data } = decodeReducedJpeg(Buffer.from(IN_INKS, 'base64'), 8);
  expect([...data.subarray(-4)]).toEqual(near([128, 0, 0, 255]));
});

test('stray bytes are borne, but not a file that is cut short', () => {
  const padded = Buffer.concat([photo.subarray(0, -2), Buffer.alloc(40), photo.subarray(-2)]);
  expect(decodeReducedJpeg(padded, 40).data.equals(decodeReducedJpeg(photo, 40).data)).toBe(true);
  for (const length of [0, 100, photo.length - 100])
    expect(() => decodeReducedJpeg(photo.subarray(0, length), 40)).toThrow('damaged');
});
