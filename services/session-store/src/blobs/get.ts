import { CoppiceError, type GetBlobRequest, type GetBlobResponse, ProblemCode } from '@coppice/protocol';
import { readSession } from '../sessions/read';
import type { Store } from '../store';
import { isSeenBy } from './seen';

const SHA256 = /^[0-9a-f]{64}$/;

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
