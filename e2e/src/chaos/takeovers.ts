import { RunState } from '@coppice/protocol';
import { isRunnerKill } from './fault-plan';
import type { History, WatcherHistory } from './history';

/** What a runner committed just before it died may reach a watcher this much later. */
const DELIVERY_SLACK_MS = 1000;

/** A run went from one execution to another without being handed over. The times are a watcher's. */
export interface Takeover {
  readonly lastHeardAtMs: number;
  readonly takenAtMs: number;
}

export function takeoversIn({ sessions }: History): Takeover[] {
  return sessions.flatMap(({ watchers }) => [...takeoversSeen(watchers[0]?.seen ?? [])]);
}

/** For each run that fell silent with a killed runner, the time from the kill until it went on. */
export function delaysAfterKillsMs(history: History): number[] {
  const kills = history.faults.filter(({ fault }) => isRunnerKill(fault));
  return takeoversIn(history).flatMap(({ lastHeardAtMs, takenAtMs }) => {
    const kill = kills.find(({ atMs }) => lastHeardAtMs < atMs + DELIVERY_SLACK_MS && atMs < takenAtMs);
    return kill ? takenAtMs - kill.atMs : [];
  });
}

function* takeoversSeen(seen: WatcherHistory['seen']): Iterable<Takeover> {
  let holder: { executionId: string; atMs: number } | undefined;
  for (const { event, atMs } of seen) {
    if (event.change?.$case !== 'run') continue;
    const { state, executionId } = event.change.run;
    if (holder && holder.executionId !== executionId) yield { lastHeardAtMs: holder.atMs, takenAtMs: atMs };
    holder = state === RunState.RUNNING ? { executionId, atMs } : undefined;
  }
}
