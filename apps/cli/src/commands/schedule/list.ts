import { pages } from '@coppice/client';
import type { Schedule } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { scheduleJson } from '../../json/schedules';
import { scheduleLines } from '../../render/schedules';

export async function run(cli: Cli): Promise<Report> {
  const link = await openGateway(cli);
  const found: Schedule[] = [];
  for await (const page of pages(link, ({ schedules }, cursor) =>
    schedules.listSchedules({ profile: cli.profile, cursor }),
  ))
    found.push(...page.schedules);

  const json = { schedules: found.map(scheduleJson) };
  if (cli.format !== 'text') return { json };
  if (found.length === 0)
    return { json, notes: ['No schedules. `coppice schedule add --help` says how to make one.'] };
  return { json, lines: scheduleLines(found) };
}
