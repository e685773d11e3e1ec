import { required } from '@coppice/protocol';
import type { Cli, Report } from '../../cli';
import { openGateway } from '../../gateway';
import { scheduleJson } from '../../json/schedules';

export async function run(cli: Cli, [name]: string[]): Promise<Report> {
  const link = await openGateway(cli);
  // Not repeated: a second try would find it gone.
  const response = await link.client.schedules.removeSchedule({ profile: cli.profile, name });
  const schedule = required(response.schedule, 'the schedule');
  return { json: scheduleJson(schedule), lines: [`Removed "${schedule.name}". Its sessions stay.`] };
}
