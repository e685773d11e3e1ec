import { createHash, randomUUID } from 'node:crypto';
import {
  type BlobRef,
  checkProfileAccess,
  CoppiceError,
  DEFAULT_PROFILE,
  type GetBlobRequest,
  type GetBlobResponse,
  LIMITS,
  ProblemCode,
  type PutBlobRequest,
  type SaveBlobsRequest,
} from '@coppice/protocol';
import type { Store } from '../change/store';
import { violatedConstraint } from '../database/errors';
import type { Sql } from '../database/sql';
import { isSeenBy } from '../rows/blobs';
import { readSession } from '../rows/sessions';

const SHA256 = /^[0-9a-f]{64}$/;

/** Writes a chunk at a time, each in its own short transaction. Nobody sees the blob until it has its hash. */
export async function putBlob(
  { sql, caller }: Store,
  requests: AsyncIterable<PutBlobRequest>,
): Promise<BlobRef> {
  const id = randomUUID();
  const hash = createHash('sha256');
  let profile: string | undefined;
  let sizeBytes = 0;
  let index = 0;

  await sql`insert into blobs (id) values (${id})`;
  try {
    for await (const request of requests) {
      profile ??= request.profile || DEFAULT_PROFILE;
      checkProfileAccess(caller, profile);
      sizeBytes += request.chunk.length;
      checkSize(Math.max(sizeBytes, request.sizeBytes));
      hash.update(request.chunk);
      for (let offset = 0; offset < request.chunk.length; offset += LIMITS.blobChunkBytes) {
        const bytes = request.chunk.subarray(offset, offset + LIMITS.blobChunkBytes);
        await sql.batch([
          // Keeps gc off a slow upload.
          sql`update blobs set written_at = now() where id = ${id}`,
          sql`insert into blob_chunks (blob_id, index, bytes) values (${id}, ${index++}, ${bytes})`,
        ]);
      }
    }
    if (profile === undefined)
      throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, 'PutBlob needs at least one message.');
    const blob = { sha256: hash.digest('hex'), sizeBytes };
    await publish(sql, id, blob, profile);
    return blob;
  } finally {
    // Refused, cut off, or a second copy of a blob that was already there.
    await sql`delete from blobs where id = ${id} and sha256 is null`;
  }
}

/** All of them are one transaction. */
export async function saveBlobs({ sql }: Store, { profile, blobs }: SaveBlobsRequest): Promise<BlobRef[]> {
  const refs = blobs.map((bytes) => ({
    sha256: createHash('sha256').update(bytes).digest('hex'),
    sizeBytes: bytes.length,
  }));
  const hashes = [...new Set(refs.map(({ sha256 }) => sha256))].sort();
  // This keeps gc off those that are there.
  const stored = await sql<{ sha256: string }[]>`
    update blobs set written_at = now()
    where id in (select id from blobs where sha256 = any(${hashes}::text[]) order by sha256 for update)
    returning sha256`;
  const added = new Map(
    refs.map((ref, index) => [ref.sha256, { ...ref, id: randomUUID(), bytes: blobs[index] }]),
  );
  for (const { sha256 } of stored) added.delete(sha256);
  const rows = hashes.flatMap((sha256) => added.get(sha256) ?? []);
  const chunks = rows.flatMap(({ id, bytes = new Uint8Array() }) =>
    Array.from({ length: Math.ceil(bytes.length / LIMITS.blobChunkBytes) }, (_, index) => ({
      id,
      index,
      bytes: bytes.subarray(index * LIMITS.blobChunkBytes, (index + 1) * LIMITS.blobChunkBytes),
    })),
  );
  // Another store may publish the same bytes at this moment. Its copy then stays, and ours gets no chunks.
  await sql.batch([
    sql`
      insert into blobs (id, sha256, size_bytes)
      select * from unnest(
        ${rows.map(({ id }) => id)}::uuid[], ${rows.map(({ sha256 }) => sha256)}::text[],
        ${rows.map(({ sizeBytes }) => sizeBytes)}::bigint[]
      )
      on conflict (sha256) do nothing`,
    ...chunks.map(
      ({ id, index, bytes }) =>
        sql`insert into blob_chunks (blob_id, index, bytes) select id, ${index}, ${bytes} from blobs where id = ${id}`,
    ),
    sql`insert into blob_uploads (sha256, profile) select unnest(${hashes}::text[]), ${profile} on conflict do nothing`,
  ]);
  return refs;
}

function checkSize(sizeBytes: number): void {
  if (sizeBytes <= LIMITS.attachmentBytes) return;
  throw new CoppiceError(
    ProblemCode.LIMIT_EXCEEDED,
    `An attachment can have up to ${LIMITS.attachmentBytes / 2 ** 20} MB, and this one is larger.`,
  );
}

async function publish(sql: Sql, id: string, blob: BlobRef, profile: string): Promise<void> {
  const { sha256, sizeBytes } = blob;
  try {
    await sql.batch([
      sql`update blobs set written_at = now() where sha256 = ${sha256}`,
      sql`
        update blobs set sha256 = ${sha256}, size_bytes = ${sizeBytes}, written_at = now()
        where id = ${id} and not exists (select from blobs where sha256 = ${sha256})`,
      sql`insert into blob_uploads (sha256, profile) values (${sha256}, ${profile}) on conflict do nothing`,
    ]);
  } catch (error) {
    // The same bytes were published at the same moment; this time that copy will be found.
    if (violatedConstraint(error) !== 'blobs_sha256_key') throw error;
    await publish(sql, id, blob, profile);
  }
}

export async function* getBlob(
  store: Store,
  { sessionId, sha256 }: GetBlobRequest,
): AsyncIterable<GetBlobResponse> {
  const { sql } = store;
  await readSession(store, sessionId);
  if (!SHA256.test(sha256))
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, "A blob's hash is 64 lowercase hex digits.");

  const [blob] = await sql<{ id: string; size_bytes: number }[]>`
    select id, size_bytes from blobs
    where sha256 = ${sha256} and ${isSeenBy(sql, sessionId)}`;
  if (!blob) throw new CoppiceError(ProblemCode.NOT_FOUND, `The session has no blob ${sha256}.`);

  for (let index = 0, sentBytes = 0; sentBytes < blob.size_bytes; index++) {
    const [row] = await sql<
      { bytes: Uint8Array }[]
    >`select bytes from blob_chunks where blob_id = ${blob.id} and index = ${index}`;
    if (!row)
      throw new CoppiceError(
        ProblemCode.NOT_FOUND,
        `The blob ${sha256} was removed while it was being read.`,
      );
    sentBytes += row.bytes.length;
    yield { chunk: row.bytes };
  }
}
