import { useEffect, useState } from 'react';
import { Cell, useCell } from './cell';

const TICK_MS = 30_000;
const now = new Cell(new Date());
setInterval(() => now.set(new Date()), TICK_MS);

/** For ages, which must move on in a page that is left open. */
export function useNow(): Date {
  return useCell(now);
}

const TYPING_PAUSE_MS = 150;

/** The text as it was at the last pause in typing, so that not every key starts a search. */
export function useDebouncedText(typed: string): string {
  const [settled, setSettled] = useState(typed);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(typed), TYPING_PAUSE_MS);
    return () => clearTimeout(timer);
  }, [typed]);
  return settled;
}

/** For the time that work has taken so far. It stands still unless `isTicking`. */
export function useNowEachSecond(isTicking: boolean): Date {
  const [time, setTime] = useState(() => new Date());
  useEffect(() => {
    const timer = isTicking ? setInterval(() => setTime(new Date()), 1000) : undefined;
    return () => clearInterval(timer);
  }, [isTicking]);
  return time;
}
