import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { CronExpressionParser } from 'cron-parser';
import type { JobSchedule } from './jobs';

const NAMES = ['@hourly', '@daily', '@weekdays', '@weekends', '@weekly', '@monthly', '@yearly', '@annually'];

export function checkSchedule(schedule: JobSchedule): void {
  nextTickMs(schedule, Date.now());
}

/** The first tick after a time, by the parser that BullMQ uses. Throws if the schedule is malformed. */
export function nextTickMs({ cron, timeZone }: JobSchedule, afterMs: number): number {
  try {
    checkPattern(cron.trim());
    return CronExpressionParser.parse(cron, { currentDate: afterMs, tz: timeZone }).next().getTime();
  } catch (cause) {
    const schedule = timeZone ? `"${cron}" in ${timeZone}` : `"${cron}"`;
    const message = `${schedule} is no schedule: ${describeError(cause)}. Write one such as "0 4 * * *".`;
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, message, { cause });
  }
}

function checkPattern(cron: string): void {
  if (NAMES.includes(cron)) return;
  if (cron.startsWith('@')) throw new Error(`the names are ${NAMES.join(', ')}`);
  // The parser would fill in missing fields, and take an empty text for every minute.
  if (cron.split(/\s+/).length < 5) throw new Error('it needs five fields');
  // It would draw a new time at each look, and so could fire many times in one period.
  if (/(^|[\s,])H/.test(cron)) throw new Error("H, for a random time, isn't supported");
}
