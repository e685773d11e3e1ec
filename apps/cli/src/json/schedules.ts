import type { Schedule } from '@coppice/protocol';
import { problemJson } from '../failure';

export function scheduleJson({ name, profile, work, problem, ...state }: Schedule): object {
  return {
    name,
    profile,
    cron: work?.cron,
    timeZone: work?.timeZone,
    prompt: work?.prompt,
    cwd: work?.session?.cwd,
    createdAt: state.createdAt,
    nextTickAt: state.revoked ? null : state.nextTickAt,
    revoked: state.revoked,
    lastSessionId: state.lastSessionId || null,
    lastStartedAt: state.lastStartedAt ?? null,
    skippedTicks: state.skippedTicks,
    error: problem ? problemJson(problem) : null,
  };
}
