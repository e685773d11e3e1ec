import {
  directoryOn,
  type ForkOptions,
  type GatewayLink,
  isOutOfReach,
  isUnused,
  listSessions,
  movedLines,
  moveWarnings,
  serveIfInside,
  sessionDirectory,
  SessionHandle,
} from '@coppice/client';
import { CoppiceError, hasProblem, ProblemCode, type Session } from '@coppice/protocol';
import { hostName, notRewoundLines, oneLine, projectOfSession } from '@coppice/thread';
import type { Cli } from './cli';
import { UsageError } from './failure';
import { findSessionByArgument } from './gateway';
import { type WorktreeFlags, worktreeOf } from './program/flags';
import { commandLine, resumeCommand, shortId } from './render/words';
import { canPrompt, promptYesNo } from './screen/prompt';

export interface ResumeFlags extends WorktreeFlags {
  /** True with no id, for the picker. */
  readonly resume?: string | true;
  readonly continue?: boolean;
  readonly fork?: string;
  readonly cwd?: string;
  /** The one that has `cwd`. */
  readonly host?: string;
}

/** The saved session that a launch's flags ask for, ready for work; undefined if they ask for a new one. */
export async function resumeSession(
  cli: Cli,
  link: GatewayLink,
  flags: ResumeFlags,
  forkId?: string,
  agreesToMove: typeof askToMove = askToMove,
): Promise<Session | undefined> {
  const id = flags.fork ?? flags.resume;
  if (id === true)
    throw new UsageError(
      'With a prompt, --resume needs an id. `coppice --resume` alone opens the session picker.',
    );
  if (id === undefined) return flags.continue ? latestIn(cli, link, await placeOf(link, flags)) : undefined;

  const source = await findSessionByArgument(cli, link, id, { inAnyProfile: true });
  const profile = cli.isProfileNamed ? cli.profile : source.profile;
  const sourceHost = hostName(source.host);
  const here = await sessionDirectory('.');
  await serveIfInside(link, source, here);
  if (flags.fork) {
    const worktree = worktreeOf(flags);
    const place = await placeOf(link, flags);
    const isItsProject = !flags.cwd && source.project === place.cwd && sourceHost === place.host;
    // The files that its history tells of are in its worktree, and not in its project.
    const staysWithFiles = worktree !== undefined || isItsProject;
    return forkInto(cli, link, source, { forkId, profile, worktree, ...(!staysWithFiles && place) });
  }
  const { host = sourceHost } = flags;
  const isMoved = flags.cwd !== undefined || host !== sourceHost;
  const open = (cwd: string): Promise<Session> =>
    profile === source.profile
      ? moveTo(cli, link, source, { cwd, host })
      : forkInto(cli, link, source, { forkId, profile, cwd, host });
  if (isMoved) return open(await directoryOn(link, host, flags.cwd ?? '.'));
  try {
    return await open(source.cwd);
  } catch (error) {
    // It can be read all the same, and a prompt waits for its host or is refused.
    if (profile === source.profile && isOutOfReach(error)) return source;
    if (!hasProblem(error, ProblemCode.DIRECTORY_MISSING)) throw error;
    if (link.sharesFilesWith(source) && (await agreesToMove(cli, error.message, here))) return open(here);
    const move = commandLine(
      { ...cli, profile: source.profile },
      'session',
      'move',
      shortId(source.id),
      'DIR',
    );
    throw new CoppiceError(
      error.code,
      `${error.message}\nTo give the session another, add --cwd DIR, or run: ${move}`,
    );
  }
}

/** The session of `--session`, as it is. */
export async function continueSession(cli: Cli, link: GatewayLink, id: string): Promise<Session> {
  const session = await findSessionByArgument(cli, link, id);
  await serveIfInside(link, session, await sessionDirectory('.'));
  return session;
}

/** A directory, and the name of the host that has it. */
export interface Place {
  readonly cwd: string;
  readonly host: string;
}

/** Where the flags ask for new work. */
export async function placeOf(
  link: GatewayLink,
  { cwd = '.', host = link.hostName }: ResumeFlags,
): Promise<Place> {
  return { cwd: await directoryOn(link, host, cwd), host };
}

/** The caller's own, and in this directory only: a prompt must not run in another project, or a colleague's session. */
async function latestIn(cli: Cli, link: GatewayLink, place: Place): Promise<Session> {
  const filter = { profile: cli.profile, mine: true };
  let latest: Session | undefined;
  for await (const session of listSessions(link, { ...filter, ...place })) {
    if (!latest || !isUnused(session)) latest = session;
    if (!isUnused(session)) break;
  }
  if (latest) {
    await link.place(place);
    return latest;
  }
  const [other] = (await listSessions(link, filter).take(1)).items;
  const onHost = other && hostName(other.host) !== place.host ? ` on ${hostName(other.host)}` : '';
  const advice = other
    ? ` Your latest is "${oneLine(other.title, 60)}", in ${projectOfSession(other)}${onHost}: ${resumeCommand(cli, shortId(other.id))}`
    : '';
  throw new CoppiceError(
    ProblemCode.NOT_FOUND,
    `The profile "${cli.profile}" has no session of yours in ${place.cwd}.${advice}`,
  );
}

async function moveTo(cli: Cli, link: GatewayLink, source: Session, { cwd, host }: Place): Promise<Session> {
  const isHandedOver = host !== hostName(source.host);
  const { session, leftOut } = await new SessionHandle(link, source.id).move(
    cwd,
    isHandedOver ? { host } : {},
  );
  if (isHandedOver) {
    const land = commandLine({ ...cli, profile: source.profile }, 'session', 'land', shortId(source.id));
    cli.screen.noteAll([...movedLines(source, session, land), ...moveWarnings(source, session, leftOut)]);
  } else if (cwd !== source.cwd) cli.screen.note(`Moved the session from ${source.cwd} to ${cwd}.`);
  return session;
}

async function forkInto(
  cli: Cli,
  link: GatewayLink,
  source: Session,
  place: Pick<ForkOptions, 'forkId' | 'profile' | 'cwd' | 'host' | 'worktree'>,
): Promise<Session> {
  const { session, notRewound } = await new SessionHandle(link, source.id).tree.fork(place);
  const where = place.profile === source.profile ? '' : ` into the profile "${place.profile}"`;
  cli.screen.note(`Forked ${shortId(source.id)}${where} as ${session.id}.`);
  cli.screen.noteAll(notRewoundLines(notRewound));
  return session;
}

export async function askToMove(cli: Cli, trouble: string, here: string): Promise<boolean> {
  if (!canPrompt() || cli.format !== 'text') return false;
  cli.screen.note(trouble);
  return promptYesNo(`Move the session to ${here}?`);
}
