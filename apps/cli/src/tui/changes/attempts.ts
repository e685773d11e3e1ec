import { findAttempts, followSessions, NO_ATTEMPTS, SessionHandle } from '@coppice/client';
import type { Session } from '@coppice/protocol';
import { activityOf, branchText, oneLine, summaryOf } from '@coppice/thread';
import type { Keybinding } from '@earendil-works/pi-tui';
import { UsageError } from '../../failure';
import { summaryRows } from '../../render/summaries';
import { compactTable } from '../../render/table';
import { plural } from '../../render/words';
import { type Line, styled } from '../../screen/screen';
import type { TuiContext } from '../context';
import { onEnter, pick, type PickerAction } from '../picker/picker';
import { recentSessions } from '../saved/session-picker';
import { showChanges } from './changes-page';
import { review } from './review';
import { land } from './worktree';

const CLOCK_MS = 1000;
const SEARCHED_SESSIONS = 50;

/** The attempts side by side, live. `attemptId` names one of them; without it, they are this session's. */
export async function showAttempts(tui: TuiContext, attemptId: string): Promise<void> {
  let sessions = await attemptsOf(tui, attemptId);
  const [first] = sessions;
  if (!first) throw new UsageError(NO_ATTEMPTS);
  const tableLines = (): Line[] => {
    const { heading, rows } = summaryRows(sessions, new Date());
    // The branch is among the details, so that a row fits a narrow screen.
    const shown = heading.indexOf('BRANCH');
    const cellsOf = (row: string[], index: number): string[] => {
      const { worktree, activeRun } = sessions[index] ?? {};
      return (worktree?.landed && !activeRun ? row.with(heading.indexOf('OUTCOME'), 'landed') : row).slice(
        0,
        shown,
      );
    };
    return compactTable(heading.slice(0, shown), rows.map(cellsOf));
  };
  const action = (
    key: Keybinding,
    hint: string,
    act: (session: Session) => Promise<unknown>,
  ): PickerAction<Session, Session> => ({
    key,
    hint: () => hint,
    run: async ({ listing: { selected } }) => void (selected && (await act(selected))),
  });

  const opened = await pick<Session, Session>(tui, {
    title: () => `${plural(sessions.length, 'attempt')} · ${oneLine(first.title, 60)}`,
    heading: () => tableLines()[0] ?? '',
    read: () => [{ items: sessions, hasMore: false }],
    keyOf: ({ id }) => id,
    startIndex: (items) => items.findIndex(({ id }) => id === tui.current.id),
    row: ({ id }) => ({ text: tableLines()[sessions.findIndex((session) => session.id === id) + 1] ?? '' }),
    details: (session) => [styled('dim', branchText(session.worktree)), stateLine(session)],
    onOtherKey: () => undefined,
    watch: async (listing, signal) => {
      const clock = setInterval(() => sessions.some(({ activeRun }) => activeRun) && tui.redraw(), CLOCK_MS);
      const onChange = (changed: Session[]): void => {
        sessions = changed;
        listing.refresh();
      };
      await followSessions(tui.link, sessions, { signal, onChange }).finally(() => clearInterval(clock));
    },
    actions: [
      onEnter('open', (session, { close }) => close(session)),
      action('app.attempts.diff', 'diff', (session) => showChanges(tui, session)),
      action('app.attempts.review', 'review', (session) => review(tui, session)),
      action('app.attempts.land', 'land', (session) => land(tui, session)),
    ],
  });
  if (opened) await tui.current.open(opened.id);
  if (opened ?? sessions.some(({ activeRun }) => activeRun))
    tui.notice(styled('dim', '/attempts shows them all again.'));
}

/** A session that isn't stored has none, so it gets the directory's latest. */
async function attemptsOf(tui: TuiContext, attemptId: string): Promise<Session[]> {
  const { link, current } = tui;
  const session = attemptId
    ? await new SessionHandle(link, attemptId).read()
    : (current.session ?? (await recentSessions(tui, SEARCHED_SESSIONS)).find(({ attempt }) => attempt));
  return session ? findAttempts(link, session) : [];
}

function stateLine(session: Session): Line {
  const { activeRun, attempt } = session;
  const { problem, checkPassed } = summaryOf(session, new Date());
  if (activeRun?.question) return styled('yellow', 'It waits for your answer. Open it to give one.');
  if (activeRun) return styled('dim', activityOf(activeRun));
  if (problem) return styled('red', oneLine(problem, 300));
  if (checkPassed === undefined) return '';
  return styled(
    checkPassed ? 'green' : 'red',
    `${oneLine(attempt?.check ?? '', 200)} ${checkPassed ? 'passed' : 'failed'}`,
  );
}
