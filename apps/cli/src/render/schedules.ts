import { required, type Schedule } from '@coppice/protocol';
import { clockTime, oneLine } from '@coppice/thread';
import { type Line, styled } from '../screen/screen';
import { table } from './table';
import { age, plural, shortId } from './words';

export function nextTickText({ nextTickAt, work }: Schedule): string {
  const { timeZone } = required(work, "the schedule's work");
  return `${clockTime(required(nextTickAt, 'the next tick'), timeZone)} ${timeZone}`;
}

export function scheduleLines(schedules: readonly Schedule[]): Line[] {
  return [
    ...table(['NAME', 'CRON', 'NEXT', 'LAST SESSION', 'PROMPT'], schedules.map(rowOf)),
    ...schedules.flatMap(troubleOf),
  ];
}

function rowOf(schedule: Schedule): string[] {
  const { name, work, lastSessionId, lastStartedAt } = schedule;
  const last = lastStartedAt ? `${shortId(lastSessionId)} ${age(lastStartedAt, new Date())}` : '';
  const next = schedule.revoked ? 'never' : nextTickText(schedule);
  return [name, work?.cron ?? '', next, last, oneLine(work?.prompt ?? '', 40)];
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
