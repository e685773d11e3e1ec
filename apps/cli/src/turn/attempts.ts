import { type GatewayLink, SessionHandle } from '@coppice/client';
import { describeError, type InputStatus, required, type Session } from '@coppice/protocol';
import { summaryOf } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { EXIT, SignalError } from '../failure';
import { noTurnJson, type TurnOutcome } from '../json/turn';
import type { FollowFlags } from '../program/flags';
import { plural, shortId } from '../render/words';
import { styled } from '../screen/screen';
import { followGroup, type GroupEnd, groupReport, outcomesOf } from './group';
import { WaitTimeout } from './report';

/** Follows attempts that have been accepted as the flags ask, and compares them. */
export async function followAttempts(
  cli: Cli,
  link: GatewayLink,
  started: InputStatus[],
  flags: FollowFlags,
): Promise<Report> {
  const sessions = started.map(({ session }) => required(session, 'the session'));
  const ids = { sessionId: sessions[0]?.parentId || null, submissionId: started[0]?.input?.id ?? null };
  if (cli.format === 'stream-json')
    cli.screen.printJson({ type: 'accepted', ...ids, runId: null, attemptIds: sessions.map(({ id }) => id) });
  if (cli.format === 'text' && flags.wait)
    cli.screen.note(
      styled(
        'dim',
        `Started ${plural(sessions.length, 'attempt')}: ${sessions.map(({ id }) => shortId(id)).join(' ')}`,
      ),
    );

  const followed = flags.wait
    ? await followGroup(cli, link, sessions, { timeout: flags.timeout, asks: true })
    : { sessions };
  const verdict = flags.wait ? verdictOf(followed.sessions) : 'accepted';
  const aborted = flags.abortOnExit === true && followed.sessions.some(({ activeRun }) => activeRun);
  const end = aborted ? { ...followed, sessions: await abortAll(cli, link, followed.sessions) } : followed;
  const { rows, error, ...report } = groupReport(cli, end, EXIT[verdict]);
  return {
    ...report,
    json: { ...noTurnJson(), ...ids, outcome: outcomeOf(end, verdict), error, aborted, attempts: rows },
  };
}

/** One good attempt is a success. */
function verdictOf(sessions: readonly Session[]): 'completed' | 'suspended' | 'interrupted' | 'failed' {
  const outcomes = outcomesOf(sessions);
  const isGood = (session: Session): boolean =>
    summaryOf(session, new Date()).outcome === 'completed' &&
    (!session.attempt?.check || session.attempt.checkPassed === true);
  if (outcomes.includes('suspended')) return 'suspended';
  if (sessions.some(isGood)) return 'completed';
  return outcomes.every((outcome) => outcome === 'interrupted') ? 'interrupted' : 'failed';
}

function outcomeOf({ cutShortBy }: GroupEnd, verdict: TurnOutcome): TurnOutcome | null {
  if (cutShortBy instanceof SignalError) return 'detached';
  if (cutShortBy instanceof WaitTimeout) return 'timeout';
  return cutShortBy ? null : verdict;
}

function abortAll({ screen }: Cli, link: GatewayLink, sessions: readonly Session[]): Promise<Session[]> {
  const abort = async (session: Session): Promise<Session> => {
    const handle = new SessionHandle(link, session.id);
    try {
      const { activeRun } = await handle.read();
      if (activeRun) await handle.abort(activeRun.id);
      return await handle.read();
    } catch (error) {
      screen.note(styled('red', `Couldn't stop ${shortId(session.id)}: ${describeError(error)}`));
      return session;
    }
  };
  return Promise.all(sessions.map(abort));
}
