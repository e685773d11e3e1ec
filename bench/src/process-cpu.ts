import { readFileSync } from 'node:fs';

const MS_A_TICK = 10;

/** The processor time that a process has used. NaN on any system but Linux. */
export function cpuMs(pid: number): number {
  const [user = NaN, system = NaN] = ticksOf(pid);
  return (user + system) * MS_A_TICK;
}

/** The same with that of its descendants, living or ended, such as Postgres's backends. */
export function familyCpuMs(pid: number): number {
  const children = read(`/proc/${pid}/task/${pid}/children`).match(/\d+/g) ?? [];
  const ownMs = ticksOf(pid).reduce((sum, ticks) => sum + ticks, 0) * MS_A_TICK;
  return children.reduce((sum, child) => sum + familyCpuMs(Number(child)), ownMs);
}

/** In user and in system mode: its own, then those of the children that it has waited for. */
function ticksOf(pid: number): number[] {
  const afterName = read(`/proc/${pid}/stat`).replace(/^.*\) /, '');
  return afterName.split(' ').slice(11, 15).map(Number);
}

function read(path: string): string {
  try {
    return readFileSync(path, 'utf8');
  } catch {
    return '';
  }
}
