import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { CronExpressionParser } from 'cron-parser';
import type { JobSchedule } from './jobs';

export function checkSchedule(schedule: JobSchedule): void {
  nextTickMs(schedule, Date.now());
}

/** The first tick after a time, by the parser that BullMQ uses. Throws if the schedule is malformed. */
export function nextTickMs({ cron, timeZone }: JobSchedule, afterMs: number): number {
  try {
    // The parser would fill in missing fields, and take an empty text for every minute.
    if (!/^\s*(@|(\S+\s+){4}\S)/.test(cron)) throw new Error('it needs five fields');
    return CronExpressionParser.parse(cron, { currentDate: afterMs, tz: timeZone }).next().getTime();
  } catch (cause) {
    const schedule = timeZone ? `"${cron}" in ${timeZone}` : `"${cron}"`;
    const message = `${schedule} is no schedule: ${describeError(cause)}. Write one such as "0 4 * * *".`;
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, message, { cause });
  }
}
