import { type GatewayLink, Residents, SessionHandle } from '@coppice/client';
import { OWNER_TOKEN_NAME, required, type ResidentTerms, type Session } from '@coppice/protocol';
import { clockTime, oneLine, residentStateText, residentUseText, statusLabel } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { openGateway } from '../gateway';
import { sessionJson } from '../json/sessions';
import { type ChatFlags, newSessionOf } from '../program/chat-flags';
import type { FollowFlags } from '../program/flags';
import { readText } from '../read-input';
import { table } from '../render/table';
import { commandLine, shortId } from '../render/words';
import { styled } from '../screen/screen';
import { followTurn } from '../turn/follow';

interface TermFlags {
  readonly cron?: string;
  readonly hours?: string;
  readonly timeZone?: string;
  readonly maxWakings?: number;
  readonly maxCost?: number;
  readonly channel?: string;
}

function termsOf({ cron, hours, timeZone, maxWakings, maxCost }: TermFlags): ResidentTerms {
  return { cron, activeHours: hours, timeZone, maxWakings, maxCostUsd: maxCost };
}

export async function addResident(
  cli: Cli,
  [name = '', ...words]: string[],
  flags: ChatFlags & TermFlags,
): Promise<Report> {
  const brief = await readText(words, cli.stdin);
  const link = await openGateway(cli);
  const terms = termsOf({ timeZone: Intl.DateTimeFormat().resolvedOptions().timeZone, ...flags });
  const wanted = await newSessionOf(link, flags);
  const session = await withChannel(cli, link, flags, () =>
    new Residents(link, cli.profile).add({ name: name.toLowerCase(), brief, terms }, wanted),
  );
  const { maxWakings, maxCostUsd } = session.resident?.terms ?? {};
  const cost = maxCostUsd ? `and cost $${maxCostUsd}` : 'with no limit on its cost';
  return {
    ...reportOf(session),
    notes: [
      `In a day it may wake ${maxWakings} times, ${cost}.`,
      `To write to it: ${commandLine(cli, '--resume', shortId(session.id))}`,
    ],
  };
}

export async function setResident(
  cli: Cli,
  [name = '', ...words]: string[],
  flags: TermFlags,
): Promise<Report> {
  const brief = words.length > 0 ? await readText(words, cli.stdin) : undefined;
  const terms = termsOf(flags);
  if (Object.values({ ...terms, brief, channel: flags.channel }).every((value) => value === undefined))
    throw new UsageError('Give a new brief, or a flag. `coppice resident set --help` lists them.');
  const link = await openGateway(cli);
  const change = (): Promise<Session> =>
    new Residents(link, cli.profile).change(name.toLowerCase(), { brief, terms });
  return reportOf(await withChannel(cli, link, flags, change));
}

/** The channel is looked at first, so that a mistake in its name changes nothing. */
async function withChannel(
  cli: Cli,
  link: GatewayLink,
  { channel: name }: TermFlags,
  work: () => Promise<Session>,
): Promise<Session> {
  if (!name) return work();
  const { channels: all } = await link.call(({ channels }) =>
    channels.listChannels({ profile: cli.profile }),
  );
  const found = all.find(({ channel }) => channel?.name === name);
  if (!found)
    throw new UsageError(`There is no channel "${name}". \`coppice channel list\` shows those there are.`);
  if (!found.members.some(({ person }) => person === OWNER_TOKEN_NAME))
    throw new UsageError(
      `You aren't paired with "${name}". Write to its bot, and give the code to \`coppice channel accept CODE --as owner\`.`,
    );
  const session = await work();
  await link.call(({ channels }) => channels.joinChat({ name, sessionId: session.id }));
  return session;
}

async function openResidents(cli: Cli): Promise<Residents> {
  return new Residents(await openGateway(cli), cli.profile);
}

export async function listResidents(cli: Cli): Promise<Report> {
  const sessions = await (await openResidents(cli)).all();
  const json = { residents: sessions.map(sessionJson) };
  if (sessions.length === 0)
    return { json, notes: ['No residents. `coppice resident add --help` says how to make one.'] };
  const now = new Date();
  const rowOf = (session: Session): string[] => {
    const { name, wakesAt, terms } = required(session.resident, 'the resident');
    const next = wakesAt ? clockTime(wakesAt, terms?.timeZone) : '';
    return [
      name,
      shortId(session.id),
      statusLabel(session),
      next,
      residentUseText(session, now),
      oneLine(session.goal?.text ?? '', 40),
    ];
  };
  const troubles = sessions.flatMap(({ resident, lastRunFailed, lastTurn }) => {
    const trouble = resident?.pauseReason || (lastRunFailed && lastTurn?.problem?.message);
    return trouble ? styled('red', `${resident?.name}: ${trouble}`) : [];
  });
  return {
    json,
    lines: [
      ...table(['NAME', 'SESSION', 'STATE', 'WAKES', 'TODAY', 'BRIEF'], sessions.map(rowOf)),
      ...troubles,
    ],
  };
}

export async function wakeResident(cli: Cli, [name = '']: string[], flags: FollowFlags): Promise<Report> {
  const link = await openGateway(cli);
  const status = await new Residents(link, cli.profile).wake(name.toLowerCase());
  return followTurn(cli, new SessionHandle(link, required(status.session, 'the session').id), status, flags);
}

export async function pauseResident(cli: Cli, [name = '']: string[]): Promise<Report> {
  return reportOf(await (await openResidents(cli)).change(name.toLowerCase(), { paused: true }));
}

export async function resumeResident(cli: Cli, [name = '']: string[]): Promise<Report> {
  return reportOf(await (await openResidents(cli)).change(name.toLowerCase(), { paused: false }));
}

export async function removeResident(cli: Cli, [name = '']: string[]): Promise<Report> {
  const session = await (await openResidents(cli)).remove(name.toLowerCase());
  return {
    json: sessionJson(session),
    lines: [`Removed "${name}". Its session, ${shortId(session.id)}, stays.`],
  };
}

function reportOf(session: Session): Report {
  return {
    json: sessionJson(session),
    lines: [`${session.resident?.name}: ${residentStateText(session, new Date())}`],
  };
}
