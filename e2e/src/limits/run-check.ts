import type { GatewayMode } from '@coppice/profile/gateway-record';
import { describeError } from '@coppice/protocol';
import { startCluster, startFakeModel } from '@coppice/testing';
import { type Check, Trial } from './trial';

/** pino's error and fatal, and V8's last words. */
const TROUBLE = /^.*("level":(50|60|"error"|"fatal")|FATAL ERROR).*$/gm;

export interface Verdict {
  readonly faults: string[];
  readonly peakMegabytes: ReadonlyMap<string, number>;
  readonly slowestRefusalMs: number;
}

/** Each check has a product of its own, so that the peaks are its own too. */
export async function runCheck(check: Check, mode: GatewayMode, heapMegabytes: number): Promise<Verdict> {
  const model = await startFakeModel();
  model.respondBy(() => 'Fine');
  const cluster = await startCluster(mode, {
    config: { ...model.config, approval: 'auto' },
    env: { NODE_OPTIONS: `--max-old-space-size=${heapMegabytes}` },
  });
  const trial = new Trial(cluster, model);
  const faults: string[] = [];
  try {
    await check(trial);
    trial.assertNoRestart();
  } catch (error) {
    faults.push(describeError(error));
  } finally {
    trial.sampleServices();
    faults.push(...model.refusals, ...(cluster.logs().match(TROUBLE) ?? []));
    trial.link.close();
    await cluster.stop();
    await model.stop();
  }
  return { faults, peakMegabytes: trial.peaks.megabytes, slowestRefusalMs: trial.slowestRefusalMs };
}
