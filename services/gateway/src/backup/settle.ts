import { setTimeout as sleep } from 'node:timers/promises';
import { StagedFolder } from '@coppice/profile/backup';
import { RestoreState } from '@coppice/protocol';
import type { Gateway } from '../gateway';

const SWEEP_INTERVAL_MS = 10_000;
const LONGEST_RESTORE_MS = 24 * 3_600_000;

/** Has a restore's files go the way that its sessions went. */
export async function settle(
  { backups }: Gateway,
  folder: StagedFolder,
  { abandon }: { abandon: boolean },
): Promise<void> {
  const { state } = await backups.settleRestore({ restoreId: folder.restoreId, abandon });
  if (state === RestoreState.PUBLISHED) await folder.publish();
  if (state === RestoreState.ABANDONED) await folder.discard();
}

/** Never fails: what it can't settle now stays for the next time. */
export async function settleLeftovers(gateway: Gateway): Promise<void> {
  const warn = (error: unknown): [] => {
    gateway.log.warn({ err: error }, "A restore's files couldn't be settled, and will be tried again");
    return [];
  };
  for (const folder of await StagedFolder.findAll(gateway.home).catch(warn)) {
    await folder
      .ageMs()
      .then((ageMs) => settle(gateway, folder, { abandon: ageMs > LONGEST_RESTORE_MS }))
      .catch(warn);
  }
}

/** The repair for a gateway that died in a restore. The first sweep ends before this gateway takes a call. */
export async function sweepRestores(gateway: Gateway): Promise<{ stop(): Promise<void> }> {
  await settleLeftovers(gateway);
  const stopping = new AbortController();
  const sweeping = (async () => {
    while (await sleep(SWEEP_INTERVAL_MS, true, { signal: stopping.signal }).catch(() => false))
      await settleLeftovers(gateway);
  })();
  return {
    async stop() {
      stopping.abort();
      await sweeping;
    },
  };
}
