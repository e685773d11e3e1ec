import { Cell, useCell } from './cell';

const TICK_MS = 30_000;
const now = new Cell(new Date());
setInterval(() => now.set(new Date()), TICK_MS);

/** For ages, which must move on in a page that is left open. */
export function useNow(): Date {
  return useCell(now);
}
