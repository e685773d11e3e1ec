import assert from 'node:assert/strict';
import jpeg from '@jimp/js-jpeg';
import png from '@jimp/js-png';
import { imageMeta } from 'image-meta';
import type { Check } from '../trial';

/** 24 megapixels. */
const [WIDTH, HEIGHT] = [6000, 4000];

export const checkJpeg = checkOf('photo.jpg', () => jpeg().encode(stripes(), { quality: 80 }));
export const checkPng = checkOf('photo.png', () => png().encode(stripes(), { filterType: 1 }));

function checkOf(name: string, encode: () => Buffer): Check {
  return async (trial) => {
    const sessionId = await trial.chat(['--attach', await trial.save(name, encode()), 'Look']);
    const [, base64 = ''] = trial.model.lastRequest?.messages[0]?.images?.[0]?.split(',') ?? [];
    const { width, height } = imageMeta(Buffer.from(base64, 'base64'));
    assert.deepEqual([width, height], [2000, 1333]);
    await trial.goesOn(sessionId);
  };
}

function stripes(): { width: number; height: number; data: Buffer } {
  const run = Buffer.from(Array.from({ length: 251 }, (_, step) => [step, 255 - step, 2 * step, 255]).flat());
  return { width: WIDTH, height: HEIGHT, data: Buffer.alloc(WIDTH * HEIGHT * 4, run) };
}
