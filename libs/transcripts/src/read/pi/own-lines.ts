import { blobsOfEntry, fileChangesOf } from '@coppice/thread';
import type { OwnEntry } from '../../extras';
import type { Meaning, Sink } from '../reader';
import { Recent } from '../recent';
import type { Fields, TranscriptRecord } from '../records';
import { idOf } from '../shape';

const REMEMBERED_LINES = 10_000;
const REMEMBERED_BLOBS = 100_000;

/** What a reader of pi's format must remember of the lines that Coppice wrote. */
export class OwnLines {
  readonly #sink: Sink;
  /** For each line that is no entry, the entry that it stands for. */
  readonly #standIns = new Recent<string>(REMEMBERED_LINES);
  /** Once it is full, a blob is taken to be there, and the store has the last word. */
  readonly #savedBlobs = new Set<string>();

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  async saveBlob(bytes: Uint8Array): Promise<void> {
    const { sha256 } = await this.#sink.saveBlob(bytes);
    if (this.#savedBlobs.size < REMEMBERED_BLOBS) this.#savedBlobs.add(sha256);
  }

  /** Notes a line that is no entry, and returns the alias of the one that it stands for. */
  standIn({ id, parentId }: Fields): string {
    const alias = this.resolve(idOf(parentId));
    if (idOf(id) !== '') this.#standIns.set(idOf(id), alias);
    return alias;
  }

  resolve(alias: string): string {
    return this.#standIns.get(alias) ?? alias;
  }

  /** Undefined where the line that carried a blob of it is lost. pi's fields then serve. */
  meaningOf(record: TranscriptRecord, { body, referredAlias, lostBlobs }: OwnEntry): Meaning | undefined {
    const saved = this.#savedBlobs;
    const isWhole = saved.size >= REMEMBERED_BLOBS || blobsOfEntry(body).every((hash) => saved.has(hash));
    if (!isWhole || lostBlobs > 0)
      this.#sink.warn(record, 'An attachment or a long output of it is not in the file.');
    const withheld = fileChangesOf(body).some(
      ({ mayHoldSecret, before, after }) => mayHoldSecret && !before && !after,
    );
    if (withheld && lostBlobs === 0)
      this.#sink.warn(
        record,
        "The export left out a file's versions, which may hold a secret. A rewind won't restore it.",
      );
    return isWhole ? { body, referredAlias: idOf(referredAlias) } : undefined;
  }
}
