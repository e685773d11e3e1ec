// Follows several sessions at once, and ends with a table of them.
import { setTimeout as sleep } from 'node:timers/promises';
import { type GatewayLink, SessionHandle, waitForSessions } from '@coppice/client';
import { describeError, type Question, type Session } from '@coppice/protocol';
import {
  activityOf,
  isSettled,
  oneLine,
  outageWaitOf,
  type SessionOutcome,
  summaryOf,
} from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { errorJson, type ErrorJson, EXIT, exitCodeOf, problemJson, SignalError } from '../failure';
import { summaryJson } from '../json/changes';
import { questionJson } from '../json/runs';
import { answerLines, questionLines } from '../render/questions';
import { summaryRows } from '../render/summaries';
import { compactTable } from '../render/table';
import { commandLine, shortId } from '../render/words';
import { canPrompt, REPEAT_MS } from '../screen/prompt';
import { type Line, styled } from '../screen/screen';
import { ask, sendAnswer } from './ask';
import { WaitTimeout } from './report';

export interface GroupEnd {
  readonly sessions: Session[];
  /** Why the wait ended before all were idle or needed a person. */
  readonly cutShortBy?: unknown;
}

/** A question is shown as soon as it is asked. With `asks`, a terminal takes the answer, and the wait goes on. */
export async function followGroup(
  cli: Cli,
  link: GatewayLink,
  start: Session[],
  { timeout, asks }: { timeout?: number | undefined; asks: boolean },
): Promise<GroupEnd> {
  const deadline = new AbortController();
  const timer = timeout && setTimeout(() => deadline.abort(new WaitTimeout(timeout)), timeout * 1000);
  const signal = AbortSignal.any([cli.takeInterrupts(), deadline.signal]);
  const told = new Set<string>();
  let isAsking = asks && canPrompt();
  let sessions = start;
  const onChange = (changed: Session[]): void => {
    sessions = changed;
    for (const session of isAsking ? [] : sessions) tellOfQuestion(cli, session, told);
    cli.screen.status(progressText(sessions));
  };
  const needsCaller = (session: Session): boolean => isAsking && session.activeRun?.question !== undefined;
  try {
    for (;;) {
      onChange(sessions);
      sessions = await waitForSessions(link, sessions, { signal, onChange, needsCaller });
      const asker = sessions.find(needsCaller);
      if (!asker?.activeRun?.question) return { sessions };
      const handle = new SessionHandle(link, asker.id);
      isAsking = await askAndAnswer(cli, handle, asker.activeRun.question, signal);
      signal.throwIfAborted();
      sessions = await Promise.all(sessions.map(({ id }) => new SessionHandle(link, id).read()));
    }
  } catch (error) {
    return { sessions, cutShortBy: signal.aborted ? signal.reason : error };
  } finally {
    clearTimeout(timer);
  }
}

export function outcomesOf(sessions: readonly Session[]): SessionOutcome[] {
  return sessions.map((session) => summaryOf(session, new Date()).outcome);
}

/** The table, and what to do next. `exitCode` holds unless the wait was cut short. */
export function groupReport(
  cli: Cli,
  { sessions, cutShortBy }: GroupEnd,
  exitCode: number,
): Omit<Report, 'json'> & { rows: object[]; error: ErrorJson | null } {
  const now = new Date();
  const isLost =
    cutShortBy !== undefined && !(cutShortBy instanceof WaitTimeout || cutShortBy instanceof SignalError);
  const why = cutShortBy instanceof SignalError ? 'Stopped waiting.' : describeError(cutShortBy);
  return {
    rows: sessions.map((session) => rowJson(session, now)),
    error: isLost ? errorJson(cutShortBy) : null,
    lines: tableOf(sessions, now, cli.screen.columns),
    notes: [
      ...(cli.format === 'text' ? sessions.flatMap((session) => problemLines(session, now)) : []),
      ...(cutShortBy ? [styled(isLost ? 'red' : 'yellow', why)] : []),
      ...(cli.format === 'text' || cutShortBy ? nextSteps(cli, sessions) : []),
    ],
    exitCode:
      cutShortBy instanceof WaitTimeout ? EXIT.timeout : cutShortBy ? exitCodeOf(cutShortBy) : exitCode,
  };
}

/** The branches give way on a narrow terminal, since the commands take an id. */
function tableOf(sessions: readonly Session[], now: Date, columns: number): Line[] {
  const { heading, rows } = summaryRows(sessions, now);
  const whole = compactTable(heading, rows);
  if (whole.every((line) => typeof line !== 'string' || line.length <= columns)) return whole;
  return compactTable(
    heading,
    rows.map((row) => row.with(heading.indexOf('BRANCH'), '')),
  );
}

function rowJson(session: Session, now: Date): object {
  const { activeRun, lastTurn } = session;
  return {
    ...summaryJson(session, now),
    error: !activeRun && lastTurn?.problem ? problemJson(lastTurn.problem) : null,
    question: activeRun?.question ? questionJson(activeRun.question) : null,
  };
}

function problemLines(session: Session, now: Date): Line[] {
  const { problem } = summaryOf(session, now);
  return problem ? [styled('red', `${shortId(session.id)}: ${oneLine(problem, 300)}`)] : [];
}

function nextSteps(cli: Cli, sessions: readonly Session[]): Line[] {
  const command = (...words: string[]): string => commandLine(cli, 'session', ...words);
  if (sessions.some(({ activeRun }) => activeRun)) {
    const state = sessions.every(isSettled) ? 'Once you have answered' : 'The work goes on. To follow it';
    return [`${state}: ${command('wait', ...sessions.map(({ id }) => shortId(id)))}`];
  }
  if (!sessions.some(({ worktree, changeSize }) => worktree && !worktree.landed && changeSize?.files))
    return [];
  return [
    styled(
      'dim',
      `To look at one: ${command('diff', 'ID')}\nTo land it: ${command('land', 'ID', '--apply')}`,
    ),
  ];
}

/** As in `2 running, 1 completed`. */
function progressText(sessions: readonly Session[]): string {
  const outcomes = outcomesOf(sessions);
  const counts = [...new Set(outcomes)].map(
    (outcome) => `${outcomes.filter((each) => each === outcome).length} ${outcome}`,
  );
  const heldUp = sessions.map(({ activeRun }) => activeRun).find((run) => run?.holdup ?? outageWaitOf(run));
  return counts.join(', ') + (heldUp ? ` · ${activityOf(heldUp)}` : '');
}

function tellOfQuestion(cli: Cli, session: Session, told: Set<string>): void {
  const question = session.activeRun?.question;
  if (!question || told.has(question.id)) return;
  told.add(question.id);
  cli.screen.noteAll([
    `${shortId(session.id)} needs you.`,
    ...questionLines(question),
    ...answerLines(cli, session, question),
  ]);
}

/** False if the user leaves it unanswered. */
async function askAndAnswer(
  { screen }: Cli,
  handle: SessionHandle,
  question: Question,
  signal: AbortSignal,
): Promise<boolean> {
  screen.note(`${shortId(handle.id)} needs you.`);
  // An answer that is typed twice then comes before this question, and is dropped.
  await sleep(REPEAT_MS);
  const answer = await ask(screen, question, signal);
  if (!answer) return false;
  await sendAnswer(screen, handle, question, answer);
  return true;
}
