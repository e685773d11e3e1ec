import { PagedList } from '@coppice/client';
import { required, type Schedule } from '@coppice/protocol';
import { clockTime, hostName, oneLine, personalHost } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { problemJson } from '../failure';
import { openGateway } from '../gateway';
import { type ChatFlags, newSessionOf } from '../program/chat-flags';
import { readText } from '../read-input';
import { table } from '../render/table';
import { age, plural, shortId } from '../render/words';
import { type Line, styled } from '../screen/screen';

interface AddFlags extends ChatFlags {
  readonly cron: string;
  readonly timeZone?: string;
}

export async function addSchedule(cli: Cli, [name, ...words]: string[], flags: AddFlags): Promise<Report> {
  const prompt = await readText(words, cli.stdin);
  const link = await openGateway(cli);
  const session = await newSessionOf(link, flags);
  const work = {
    cron: flags.cron,
    timeZone: flags.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    prompt,
    session: await link.place(session),
    maxSteps: flags.maxSteps,
    maxCostUsd: flags.maxCost,
    unattended: flags.unattended,
  };
  const response = await link.call(({ schedules }) =>
    schedules.addSchedule({ profile: cli.profile, name, work }),
  );
  const schedule = required(response.schedule, 'the schedule');
  const host = personalHostOf(schedule);
  return {
    json: scheduleJson(schedule),
    lines: [
      `"${schedule.name}" runs next at ${nextTickText(schedule)}, if the gateway${host ? ` and ${host} are` : ' is'} up.`,
    ],
  };
}

export async function listSchedules(cli: Cli): Promise<Report> {
  const link = await openGateway(cli);
  const found = await new PagedList(
    link,
    ({ schedules }, page) => schedules.listSchedules({ profile: cli.profile, ...page }),
    (page) => page.schedules,
  ).all();

  const json = { schedules: found.map(scheduleJson) };
  if (cli.format !== 'text') return { json };
  if (found.length === 0)
    return { json, notes: ['No schedules. `coppice schedule add --help` says how to make one.'] };
  return { json, lines: scheduleLines(found) };
}

export async function removeSchedule(cli: Cli, [name]: string[]): Promise<Report> {
  const link = await openGateway(cli);
  // Not repeated: a second try would find it gone.
  const response = await link.client.schedules.removeSchedule({ profile: cli.profile, name });
  const schedule = required(response.schedule, 'the schedule');
  return { json: scheduleJson(schedule), lines: [`Removed "${schedule.name}". Its sessions stay.`] };
}

function scheduleJson({ name, profile, work, problem, ...state }: Schedule): object {
  return {
    name,
    profile,
    cron: work?.cron,
    timeZone: work?.timeZone,
    prompt: work?.prompt,
    cwd: work?.session?.cwd,
    host: hostName(work?.session?.host ?? ''),
    unattended: work?.unattended,
    worktree: work?.session?.worktree !== undefined,
    createdAt: state.createdAt,
    nextTickAt: state.revoked ? null : state.nextTickAt,
    revoked: state.revoked,
    lastSessionId: state.lastSessionId || null,
    lastStartedAt: state.lastStartedAt ?? null,
    skippedTicks: state.skippedTicks,
    error: problem ? problemJson(problem) : null,
  };
}

function personalHostOf({ work }: Schedule): string {
  return personalHost(work?.session?.host ?? '');
}

function nextTickText({ nextTickAt, work }: Schedule): string {
  const { timeZone } = required(work, "the schedule's work");
  return `${clockTime(required(nextTickAt, 'the next tick'), timeZone)} ${timeZone}`;
}

function scheduleLines(schedules: readonly Schedule[]): Line[] {
  const namesHosts = schedules.some(personalHostOf);
  const shown = (cells: string[]): string[] => (namesHosts ? cells : cells.slice(0, -1));
  return [
    ...table(
      shown(['NAME', 'CRON', 'NEXT', 'LAST SESSION', 'PROMPT', 'HOST']),
      schedules.map(rowOf).map(shown),
    ),
    ...schedules.flatMap(troubleOf),
  ];
}

function rowOf(schedule: Schedule): string[] {
  const { name, work, lastSessionId, lastStartedAt } = schedule;
  const last = lastStartedAt ? `${shortId(lastSessionId)} ${age(lastStartedAt, new Date())}` : '';
  const next = schedule.revoked ? 'never' : nextTickText(schedule);
  return [
    name,
    work?.cron ?? '',
    next,
    last,
    oneLine(work?.prompt ?? '', 40),
    hostName(personalHostOf(schedule)),
  ];
}

function troubleOf({ name, problem, skippedTicks, lastSessionId, revoked }: Schedule): Line[] {
  if (revoked)
    return [styled('red', `${name} has stopped, since its token was revoked. Add it again, or remove it.`)];
  if (problem) return [styled('red', `${name} couldn't start: ${problem.message}`)];
  if (skippedTicks === 0) return [];
  const ticks = plural(skippedTicks, 'tick');
  return [
    styled(
      'yellow',
      `${name} skipped ${ticks}, since ${shortId(lastSessionId)} was at work or waited for an answer.`,
    ),
  ];
}
