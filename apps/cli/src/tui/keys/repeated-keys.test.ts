import { expect, test } from 'vitest';
import { DoublePress, EnterRepeats } from './repeated-keys';

const [list, menu] = [{}, {}];
const HELD_ENTER = '\x1b[13;1:2u';

test('a held Enter reaches only what it was first pressed on, for as long as it is held', () => {
  const repeats = new EnterRepeats();
  const strays = [
    repeats.isStray('\r', list, 0),
    repeats.isStray('\r', list, 300),
    repeats.isStray('\r', menu, 600),
    repeats.isStray('\r', menu, 900),
    repeats.isStray(HELD_ENTER, menu, 2000),
    repeats.isStray('\r', menu, 3000),
  ];
  expect(strays).toEqual([false, false, true, true, true, false]);
});

test('an Enter after another key is no repeat', () => {
  const repeats = new EnterRepeats();
  repeats.isStray('\r', list, 0);
  repeats.forget();
  expect(repeats.isStray('\r', menu, 1)).toBe(false);
});

test('a double press counts once, and never in a burst that stopped something', () => {
  const seconds = (...presses) => {
    const key = new DoublePress();
    return presses.filter(([isFree, atMs]) => key.press(isFree, atMs)).map(([, atMs]) => atMs);
  };
  expect(seconds([true, 0], [true, 200], [true, 400], [true, 600])).toEqual([200]);
  expect(seconds([true, 0], [true, 700])).toEqual([]);
  expect(seconds([true, 0], [false, 200], [true, 400])).toEqual([]);
  expect(seconds([false, 0], [true, 200], [true, 400], [true, 600], [true, 2000], [true, 2200])).toEqual([
    2200,
  ]);
});
