import { sessionDirectory } from '@coppice/client';
import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { scheduleJson } from '../../json/schedules';
import { type ChatFlags, settingsOf } from '../../program/chat-flags';
import { readText } from '../../read-input';
import { nextTickText } from '../../render/schedules';

interface AddFlags extends ChatFlags {
  readonly cron: string;
  readonly timeZone?: string;
}

export async function run(cli: Cli, [name, ...words]: string[], flags: AddFlags): Promise<Report> {
  const work = {
    cron: flags.cron,
    timeZone: flags.timeZone ?? Intl.DateTimeFormat().resolvedOptions().timeZone,
    prompt: await readText(words),
    session: { cwd: await sessionDirectory(flags.cwd ?? '.'), role: flags.role, settings: settingsOf(flags) },
    maxSteps: flags.maxSteps,
    maxCostUsd: flags.maxCost,
  };
  const link = await openGateway(cli);
  const response = await link.call(({ schedules }) =>
    schedules.addSchedule({ profile: cli.profile, name, work }),
  );
  const schedule = required(response.schedule, 'the schedule');
  return {
    json: scheduleJson(schedule),
    lines: [`"${schedule.name}" runs next at ${nextTickText(schedule)}, if the gateway is up.`],
  };
}
