import { readFileSync } from 'node:fs';

/** Now (`VmRSS`) or at its peak (`VmHWM`). NaN once the process has ended, and on any system but Linux. */
export function residentBytes(pid: number | undefined, measure: 'VmRSS' | 'RssAnon' | 'VmHWM'): number {
  try {
    const status = readFileSync(`/proc/${pid}/status`, 'utf8');
    return Number(new RegExp(`${measure}:\\s*(\\d+)`).exec(status)?.[1]) * 1024;
  } catch {
    return NaN;
  }
}
