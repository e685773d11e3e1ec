import type { BackupRecord, RestoredSessions, RestoreRecordsRequest } from '@coppice/protocol';
import type { Store } from '../store';
import { inconsistent } from './inconsistent';
import { explainLostRace, RestoreLease } from './lease';
import { Plan } from './plan';
import { publish } from './publish';
import { stageBlob } from './stage-blob';
import { stageAliases, stageEntries, stageEvents, stageInputs } from './stage-rows';
import { stageSession } from './stage-session';

/** Stages each record in a transaction of its own, under tombstones, so gc frees what a failed restore leaves. */
export async function restoreRecords(
  store: Store,
  requests: AsyncIterable<RestoreRecordsRequest>,
): Promise<RestoredSessions> {
  const iterator = requests[Symbol.asyncIterator]();
  const nextRequest = async (): Promise<RestoreRecordsRequest> => {
    const next = await iterator.next();
    if (next.done) throw inconsistent('it has no end');
    return next.value;
  };
  const { restoreId, profile } = await nextRequest();
  const plan = new Plan(new RestoreLease(store.sql, restoreId), profile);
  try {
    await plan.lease.begin();
    await stageAll(store, plan, async () => (await nextRequest()).record?.kind);
    return await publish(store, plan);
  } catch (error) {
    throw explainLostRace(error);
  }
}

async function stageAll(store: Store, plan: Plan, next: () => Promise<BackupRecord['kind']>): Promise<void> {
  let kind = await next();
  for (; kind?.$case === 'index'; kind = await next()) await plan.addToIndex(kind.index.sessions);
  await plan.claim();

  const stage = async (kind: BackupRecord['kind']): Promise<void> => {
    switch (kind?.$case) {
      case 'blob':
        return stageBlob(store, plan, kind.blob, next);
      case 'entries':
        return stageEntries(plan, kind.entries);
      case 'events':
        return stageEvents(plan, kind.events);
      case 'inputs':
        return stageInputs(plan, kind.inputs);
      case 'aliases':
        return stageAliases(plan, kind.aliases);
      case 'session':
        return stageSession(plan, kind.session);
      case 'schedule':
        return plan.addSchedule(kind.schedule);
      case 'header':
      case 'file':
      case 'index':
      case 'end':
      case undefined:
        throw inconsistent(`a record (${kind?.$case ?? 'unknown'}) is out of place`);
    }
  };
  for (; kind?.$case !== 'end'; kind = await next()) {
    await stage(kind);
    await plan.lease.keepAlive();
  }
}
