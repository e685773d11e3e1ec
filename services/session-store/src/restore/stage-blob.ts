import { type BackupBlob, type BackupRecord, PutBlobRequest } from '@coppice/protocol';
import { putBlob } from '../blobs/put';
import type { Store } from '../store';
import { inconsistent } from './inconsistent';
import type { Plan } from './plan';

/** Takes the blob's other pieces from `next`. If the restore fails, nothing refers to the blob, and gc frees it. */
export async function stageBlob(
  store: Store,
  { owners, profile }: Plan,
  first: BackupBlob,
  next: () => Promise<BackupRecord['kind']>,
): Promise<void> {
  if (owners.size === 0) return;
  async function* pieces(): AsyncIterable<PutBlobRequest> {
    for (let piece = first; ;) {
      yield PutBlobRequest.create({ profile, chunk: piece.chunk });
      if (piece.isLast) return;
      const kind = await next();
      if (kind?.$case !== 'blob') throw inconsistent(`the blob ${first.sha256} has no end`);
      piece = kind.blob;
    }
  }
  const { sha256 } = await putBlob(store, pieces());
  if (sha256 !== first.sha256) throw inconsistent(`the blob ${first.sha256} has other bytes`);
}
