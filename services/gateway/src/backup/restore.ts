import { randomUUID } from 'node:crypto';
import { StagedFolder } from '@coppice/profile/backup';
import {
  type RestoreProfileRequest,
  RestoreProfileResponse,
  type RestoreRecordsRequest,
} from '@coppice/protocol';
import type { Call } from '../gateway';
import { damaged, decodeBackup } from './file-format';
import { settle, settleLeftovers } from './settle';

/** The store's commit decides. The files are ready before it, and follow it: here, or after a crash in `settle`. */
export async function restore(
  call: Call,
  requests: AsyncIterable<RestoreProfileRequest>,
): Promise<RestoreProfileResponse> {
  let first: RestoreProfileRequest | undefined;
  async function* chunks(): AsyncIterable<Uint8Array> {
    for await (const request of requests) {
      first ??= request;
      yield request.chunk;
    }
  }
  const records = decodeBackup(chunks());
  const { value: header } = await records.next();
  if (header?.$case !== 'header') throw damaged('it has no header');

  await settleLeftovers(call);
  const response = RestoreProfileResponse.create({ profile: first?.intoProfile || header.header.profile });
  const folder = await StagedFolder.create(call.home, response.profile, randomUUID());
  async function* forStore(): AsyncIterable<Partial<RestoreRecordsRequest>> {
    yield { restoreId: folder.restoreId, profile: folder.profile };
    for await (const kind of records) {
      if (kind.$case === 'end') {
        response.omissions = kind.end.omissions;
        response.files = await folder.prepare(first?.overwrite ?? false);
      }
      if (kind.$case === 'file') await folder.add(kind.file);
      else yield { record: { kind } };
    }
  }

  try {
    response.sessions = (await call.backups.restoreRecords(forStore(), call.asCaller)).sessions;
  } catch (error) {
    // The commit may have gone through all the same. If the store can't say now, a later sweep asks again.
    await settle(call, folder, { abandon: true }).catch(() => undefined);
    throw error;
  }
  await folder.publish();
  return response;
}
