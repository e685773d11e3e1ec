import { profileDir } from '@coppice/profile';
import { readFolder } from '@coppice/profile/backup';
import { type BackUpProfileResponse, BackupSummary, LIMITS, required } from '@coppice/protocol';
import type { Call } from '../gateway';
import { encodeBackup, type RecordKind } from './file-format';

export async function* backUp(call: Call, profile: string): AsyncIterable<Partial<BackUpProfileResponse>> {
  const summary = BackupSummary.create();
  for await (const bytes of encodeBackup(recordsOf(call, profile, summary))) {
    for (let start = 0; start < bytes.length; start += LIMITS.blobChunkBytes)
      yield { chunk: bytes.subarray(start, start + LIMITS.blobChunkBytes) };
  }
  yield { summary };
}

async function* recordsOf(call: Call, profile: string, summary: BackupSummary): AsyncIterable<RecordKind> {
  yield { $case: 'header', header: { profile, createdAt: new Date() } };

  let lastPath = '';
  for await (const file of readFolder(profileDir(call.home, profile), summary.omissions)) {
    if (file.path !== lastPath) summary.files++;
    lastPath = file.path;
    yield { $case: 'file', file };
  }

  for await (const { record } of call.backups.readRecords({ profile }, call.asCaller)) {
    const kind = required(record?.kind, 'the record');
    if (kind.$case === 'session') summary.sessions++;
    if (kind.$case === 'entries') summary.entries += kind.entries.entries.length;
    if (kind.$case === 'blob' && kind.blob.isLast) summary.blobs++;
    yield kind;
  }
  yield { $case: 'end', end: summary };
}
