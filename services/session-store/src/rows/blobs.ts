import { type Attachment, type BlobRef, CoppiceError, ProblemCode, type Session } from '@coppice/protocol';
import { blobsOfAttachments } from '@coppice/thread';
import type { Sql, Statement } from '../database/sql';

/** The caller must have the hashes from entries that it may read. */
export async function readBlobs(sql: Sql, blobs: readonly BlobRef[]): Promise<(blob: BlobRef) => Buffer> {
  const hashes = [...new Set(blobs.map(({ sha256 }) => sha256))];
  const rows =
    hashes.length === 0
      ? []
      : await sql<{ sha256: string; bytes: Buffer }[]>`
          select sha256, coalesce((
            select string_agg(bytes, '' order by index) from blob_chunks where blob_id = blobs.id
          ), '') as bytes
          from blobs where sha256 = any(${hashes}::text[])`;
  const contents = new Map(rows.map(({ sha256, bytes }) => [sha256, Buffer.from(bytes)]));
  return ({ sha256 }) => {
    const content = contents.get(sha256);
    if (!content) throw new CoppiceError(ProblemCode.NOT_FOUND, `There is no blob ${sha256}.`);
    return content;
  };
}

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

/** A condition on `blobs`: one of the session's inputs refers to it, or an entry that the session sees. */
export function isSeenBy(sql: Sql, sessionId: string): Statement {
  return sql`exists (
    select from held_spans(${sessionId}) as held
      join blob_references as reference on reference.sha256 = blobs.sha256 and reference.session_id = held.owner_id
    where case
      when entry_id is null then held.owner_id = ${sessionId}
      else entry_id between first_id and last_id and sees_entry(${sessionId}, entry_id)
    end
  )`;
}
