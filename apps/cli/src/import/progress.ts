import type { Screen } from '../screen/screen';

const LIVE_INTERVAL_MS = 100;
const LOGGED_INTERVAL_MS = 5000;

/** A passing line on a terminal; elsewhere a line every few seconds, so that a short import prints none. */
export function progressOn(screen: Screen): (what: string, readBytes: number, totalBytes: number) => void {
  let shownAtMs = screen.isLive ? -Infinity : performance.now();
  return (what, readBytes, totalBytes) => {
    if (performance.now() - shownAtMs < (screen.isLive ? LIVE_INTERVAL_MS : LOGGED_INTERVAL_MS)) return;
    shownAtMs = performance.now();
    const text = `Importing ${what}: ${Math.floor((100 * readBytes) / totalBytes)}%`;
    if (screen.isLive) screen.status(text);
    else screen.note(text);
  };
}
