import { type Attachment, CoppiceError, ProblemCode } from '@coppice/protocol';
import { blobsOfAttachments } from '@coppice/thread';
import type { Sql } from '../database/sql';

export async function checkAttachments(
  sql: Sql,
  profile: string,
  attachments: readonly Attachment[],
): Promise<void> {
  if (attachments.length === 0) return;
  const rows = await sql<{ sha256: string; size_bytes: number }[]>`
    select sha256, size_bytes from blob_uploads join blobs using (sha256)
    where profile = ${profile} and sha256 = any(${blobsOfAttachments(attachments)}::text[])`;
  const missing = attachments.find(
    ({ blob }) => !rows.some((row) => row.sha256 === blob?.sha256 && row.size_bytes === blob.sizeBytes),
  );
  if (missing) {
    const message = `The attachment ${JSON.stringify(missing.name)} isn't a blob that this profile uploaded. Send it with PutBlob first.`;
    throw new CoppiceError(ProblemCode.NOT_FOUND, message);
  }
}
