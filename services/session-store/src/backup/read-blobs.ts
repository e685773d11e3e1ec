import { type BackupRecord, CoppiceError, ProblemCode } from '@coppice/protocol';
import type { Sql } from '../database/sql';

/** Gives each blob once in a backup. */
export class BlobReader {
  private readonly given = new Set<string>();

  constructor(private readonly sql: Sql) {}

  async *read(hashes: readonly string[]): AsyncIterable<BackupRecord['kind']> {
    for (const sha256 of hashes) {
      if (this.given.has(sha256)) continue;
      this.given.add(sha256);
      for (let index = 0, readBytes = 0, isLast = false; !isLast; index++) {
        const { chunk, sizeBytes } = await this.readChunk(sha256, index);
        readBytes += chunk.length;
        isLast = readBytes >= sizeBytes;
        yield { $case: 'blob', blob: { sha256, chunk, isLast } };
      }
    }
  }

  private async readChunk(sha256: string, index: number): Promise<{ chunk: Uint8Array; sizeBytes: number }> {
    const [row] = await this.sql<{ chunk: Uint8Array; sizeBytes: number }[]>`
      select coalesce(bytes, '') as chunk, size_bytes as "sizeBytes"
      from blobs left join blob_chunks on blob_id = id and index = ${index}
      where sha256 = ${sha256} and (bytes is not null or size_bytes = 0)`;
    if (row) return row;
    const message = 'gc freed an attachment that was removed during the backup. Run the backup again.';
    throw new CoppiceError(ProblemCode.CONFLICT, message, { retryable: true });
  }
}
