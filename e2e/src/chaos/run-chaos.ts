import { setMaxListeners } from 'node:events';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { GatewayLink } from '@coppice/client';
import { type Cluster, startCluster, startFakeModel } from '@coppice/testing';
import { busyModel } from './busy-model';
import { startBusySession } from './busy-session';
import { Dice } from './dice';
import { describeFault, type Fault, planFaults } from './fault-plan';
import type { History } from './history';
import { injectFault, serviceProcessesOf } from './inject-fault';

const SCALE = { 'turn-runner': 2, 'session-store': 2, gateway: 2 };
/** Lets the work spread over all processes again before the next faults. */
const CALM_MS = 2000;
const LAST_WORDS_CHARACTERS = 20_000;
/** The product's default. Only the length of faults is planned by it. */
const DEFAULT_LEASE_TTL_MS = 10_000;

export interface ChaosOptions {
  readonly seed: number;
  readonly faults: number;
  readonly sessions: number;
  /** Unset, the runners have their default. */
  readonly leaseTtlMs?: number;
  readonly onProgress?: (line: string) => void;
}

/** Keeps a stack of its own busy under faults, heals it, drains it, and returns what happened. It judges nothing. */
export async function runChaos(options: ChaosOptions): Promise<{ history: History; logs: string }> {
  const { seed, sessions, leaseTtlMs, onProgress } = options;
  const model = await startFakeModel({ record: false });
  model.respondBy(busyModel(new Dice(seed, 'model')));
  const cluster = await startCluster('stack', {
    config: { ...model.config, approval: 'auto', composer: { predictions: { mode: 'custom' } } },
    env: { COPPICE_LEASE_TTL_MS: leaseTtlMs?.toString() },
    scale: SCALE,
  });
  const links = cluster.endpoints.map((endpoint) => new GatewayLink(endpoint));
  const stopUsers = new AbortController();
  setMaxListeners(0, stopUsers.signal);
  try {
    const busy = await Promise.all(
      Array.from({ length: sessions }, (_, index) => {
        const name = `session-${index}`;
        return startBusySession(links, join(cluster.workDir, name), new Dice(seed, name), stopUsers.signal);
      }),
    );
    const faults = await injectFaults(cluster, options);
    stopUsers.abort();
    onProgress?.('drain');
    const drained = await Promise.all(busy.map((session) => session.drain()));
    return { history: { sessions: drained, faults, modelRefusals: model.refusals }, logs: cluster.logs() };
  } catch (cause) {
    const lastWords = cluster.logs().slice(-LAST_WORDS_CHARACTERS);
    throw new Error(`The stack didn't recover. The end of its log:\n${lastWords}`, { cause });
  } finally {
    stopUsers.abort();
    for (const link of links) link.close();
    await cluster.stop();
    await model.stop();
  }
}

async function injectFaults(cluster: Cluster, options: ChaosOptions): Promise<History['faults']> {
  const { seed, faults, leaseTtlMs = DEFAULT_LEASE_TTL_MS, onProgress } = options;
  const processes = serviceProcessesOf(cluster);
  const injected: { fault: Fault; atMs: number }[] = [];
  for (const round of planFaults(new Dice(seed, 'faults'), { faults, processes, leaseTtlMs })) {
    await sleep(CALM_MS);
    onProgress?.(round.map(describeFault).join(' and '));
    injected.push(...round.map((fault) => ({ fault, atMs: performance.now() })));
    await Promise.all(round.map((fault) => injectFault(cluster, fault)));
    await cluster.ready();
  }
  return injected;
}
