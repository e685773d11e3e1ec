// A resident's day: what it has used, when it may wake next, and how that is put to a person.
import { type EntryBody, required, type Resident, type Session } from '@coppice/protocol';
import { clockTime, clockTimeAndZone, parseTime } from './clock-time';
import { plural } from './words';

const HOURS = /^(\d\d?)(:[0-5]\d)?\s*[-–]\s*(\d\d?)(:[0-5]\d)?$/;

type ResidentSession = Pick<Session, 'resident' | 'usage'>;

export interface ResidentUse {
  readonly date: string;
  readonly wakings: number;
  readonly costUsd: number;
}

/** A person may send a waking's text again after a rewind. It is then their own prompt. */
export function isWaking(body: EntryBody | undefined): boolean {
  return body?.kind?.$case === 'userMessage' && body.kind.userMessage.waking === true && !body.author;
}

/** What it has used on the day of that time. */
export function residentUse({ resident, usage }: ResidentSession, time: Date): ResidentUse {
  const { terms, day } = required(resident, 'the resident');
  const date = clockTime(time, terms?.timeZone).slice(0, 10);
  if (day?.date !== date) return { date, wakings: 0, costUsd: 0 };
  return { date, wakings: day.wakings, costUsd: (usage?.costUsd ?? 0) - day.costBeforeUsd };
}

/** Infinity if it has no limit. */
export function residentBudgetUsd(session: ResidentSession, time: Date): number {
  return (session.resident?.terms?.maxCostUsd || Infinity) - residentUse(session, time).costUsd;
}

function hasUsedUp(session: ResidentSession, time: Date): boolean {
  const { maxWakings = Infinity } = session.resident?.terms ?? {};
  return residentUse(session, time).wakings >= maxWakings || residentBudgetUsd(session, time) <= 0;
}

/** Gives `9-18` as `09:00-18:00`. Undefined for what names no hours. */
export function parseActiveHours(typed: string): string | undefined {
  const [, fromHour = '', fromMinute = ':00', toHour = '', toMinute = ':00'] = HOURS.exec(typed.trim()) ?? [];
  const [from, to] = [fromHour.padStart(2, '0') + fromMinute, toHour.padStart(2, '0') + toMinute];
  return fromHour && from < '24:00' && to <= '24:00' && from !== to ? `${from}-${to}` : undefined;
}

/** What Resident.wakes_at is to be. A time that has passed counts as now, so missed wakings come to one. */
export function nextWaking(session: ResidentSession, now: Date): Date | undefined {
  const { paused, tickAt, alarm, terms } = required(session.resident, 'the resident');
  const wantedMs = Math.min(tickAt?.getTime() ?? Infinity, alarm?.at?.getTime() ?? Infinity);
  if (paused || wantedMs === Infinity) return undefined;
  const next = (clock: string, after: Date): Date =>
    required(parseTime(clock, after, terms?.timeZone), clock);
  const wanted = new Date(Math.max(wantedMs, now.getTime()));
  const allowed = hasUsedUp(session, wanted) ? next('00:00', wanted) : wanted;
  const [from, to] = terms?.activeHours?.split('-') ?? [];
  if (!from || !to) return allowed;
  const clock = clockTime(allowed, terms?.timeZone).slice(11);
  const isActive = from < to ? from <= clock && clock < to : from <= clock || clock < to;
  return isActive ? allowed : next(from, allowed);
}

/** One sentence, for a resident that isn't at work. */
export function residentStateText(session: ResidentSession, now: Date): string {
  const { paused, pauseReason, wakesAt, terms } = required(session.resident, 'the resident');
  if (paused) return `Paused. ${pauseReason}`.trim();
  const until = wakesAt ? clockTimeAndZone(wakesAt, terms?.timeZone) : 'it gets a message';
  return `${hasUsedUp(session, now) ? "It has reached today's limit, and sleeps" : 'It sleeps'} until ${until}.`;
}

/** As in `3 of 100 wakings, $0.12 of $5.00`. */
export function residentUseText(session: ResidentSession, now: Date): string {
  const { maxWakings = 0, maxCostUsd }: Partial<Resident['terms']> = session.resident?.terms ?? {};
  const { wakings, costUsd } = residentUse(session, now);
  return `${wakings} of ${plural(maxWakings, 'waking')}, $${costUsd.toFixed(2)}${maxCostUsd ? ` of $${maxCostUsd.toFixed(2)}` : ''}`;
}
