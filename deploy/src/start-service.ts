import { answerRollCall } from '@coppice/bus';
import { createLogger, type Service } from '@coppice/runtime';
import type { Lifetime } from './lifetime';
import type { PartName, Parts, PartSources } from './parts';
import type { ServiceRow } from './services';

export async function startService(
  row: ServiceRow,
  sources: PartSources,
  lifetime: Lifetime,
): Promise<Service> {
  const made: Partial<Record<PartName, unknown>> = {};
  for (const need of ['bus', ...row.needs] as const) made[need] = await sources[need]();
  // A row's type lets it read only the parts that it lists.
  const parts = made as Parts;

  lifetime.signal.throwIfAborted();
  const service = await row.start({ ...parts, log: createLogger(row.name) });
  lifetime.onStop(row.name, () => service.stop());
  const rollCall = await answerRollCall(parts.bus, row.name, service);
  lifetime.onStop('the roll call', () => rollCall.close());
  return service;
}
