import { createHash } from 'node:crypto';
import { readFile, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { LIMITS } from '@coppice/protocol';
import { agentFolderOf } from '../agent-folder';
import { isFields } from '../records';

export const TEXT_REFERENCE = 'blobtext:sha256:';
export const IMAGE_REFERENCE = 'blob:sha256:';

/** The blobs of the agent that wrote a transcript, as one of its records reads them. */
export class BlobFolder {
  readonly #transcriptPath: string;
  readonly #onMissing: () => void;
  /** A record with its blobs is held to the limit of a line. */
  #leftBytes = LIMITS.transcriptLineBytes;

  constructor(transcriptPath: string, onMissing: () => void) {
    this.#transcriptPath = transcriptPath;
    this.#onMissing = onMissing;
  }

  /** The value with each reference to a text replaced by that text. One that can't be read stays. */
  async withTexts(value: unknown): Promise<unknown> {
    if (typeof value === 'string') {
      if (!value.startsWith(TEXT_REFERENCE)) return value;
      return (await this.read(value.slice(TEXT_REFERENCE.length)))?.toString() ?? value;
    }
    if (!Array.isArray(value) && !isFields(value)) return value;
    const entries: [string, unknown][] = [];
    for (const [key, item] of Object.entries(value)) entries.push([key, await this.withTexts(item)]);
    return Array.isArray(value) ? entries.map(([, item]) => item) : Object.fromEntries(entries);
  }

  /** Only bytes with that hash will do, so neither a reference nor a link can bring in another file. */
  async read(hash: string): Promise<Buffer | undefined> {
    const bytes = /^[0-9a-f]{64}$/.test(hash) ? await this.#readFile(hash).catch(() => undefined) : undefined;
    if (bytes && createHash('sha256').update(bytes).digest('hex') === hash) return bytes;
    this.#onMissing();
    return undefined;
  }

  async #readFile(hash: string): Promise<Buffer | undefined> {
    const folder = agentFolderOf(this.#transcriptPath);
    if (!folder) return undefined;
    const path = join(folder, 'blobs', hash);
    const stats = await stat(path);
    if (!stats.isFile() || stats.size > this.#leftBytes) return undefined;
    this.#leftBytes -= stats.size;
    return readFile(path);
  }
}
