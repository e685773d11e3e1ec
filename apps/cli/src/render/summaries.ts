import type { Session } from '@coppice/protocol';
import { oneLine, summaryCells } from '@coppice/thread';
import { shortId } from './words';

/** Sessions side by side, for `table`. Titles are left out where all have the same. */
export function summaryRows(
  sessions: readonly Session[],
  now: Date,
): { heading: string[]; rows: string[][] } {
  const hasTitles = new Set(sessions.map(({ title }) => title)).size > 1;
  const rows = sessions.map((session) => {
    const { outcome, model, check, files, lines, cost, time, branch } = summaryCells(session, now);
    const title = hasTitles ? oneLine(session.title, 40) : '';
    return [shortId(session.id), outcome, oneLine(model, 60), check, files, lines, cost, time, branch, title];
  });
  return {
    heading: ['ID', 'OUTCOME', 'MODEL', 'CHECK', 'FILES', 'LINES', 'COST', 'TIME', 'BRANCH', 'TITLE'],
    rows,
  };
}
