import { type Attachment, CoppiceError, ProblemCode, type Session } from '@coppice/protocol';
import { blobsOfAttachments } from '@coppice/thread';
import type { Sql } from '../database/sql';
import { isSeenBy } from './seen';

/** A session may attach what its profile uploaded, and again what is in its own history. */
export async function checkAttachments(
  sql: Sql,
  { id, profile }: Session,
  attachments: readonly Attachment[],
): Promise<void> {
  if (attachments.length === 0) return;
  const rows = await sql<{ sha256: string; size_bytes: number }[]>`
    select sha256, size_bytes from blobs
    where sha256 = any(${blobsOfAttachments(attachments)}::text[]) and (
      exists (select from blob_uploads where sha256 = blobs.sha256 and profile = ${profile}) or ${isSeenBy(sql, id)}
    )`;
  const missing = attachments.find(
    ({ blob }) => !rows.some((row) => row.sha256 === blob?.sha256 && row.size_bytes === blob.sizeBytes),
  );
  if (missing) {
    const message = `The attachment ${JSON.stringify(missing.name)} isn't a blob that this profile uploaded. Send it with PutBlob first.`;
    throw new CoppiceError(ProblemCode.NOT_FOUND, message);
  }
}
