import type { AssistantMessage, ImportedEntry } from '@coppice/protocol';
import type { TranscriptRecord } from './records';

const MAX_HELD_RECORDS = 1000;
const MAX_HELD_CHARACTERS = 4 * 2 ** 20;

/**
 * Holds back a reply that is written as several records, and whatever comes between them, until it is whole.
 * Past its bounds it lets go, and a later piece begins another reply.
 */
export class ReplyWindow {
  readonly #emit: (entry: ImportedEntry) => void;
  /** The reply, and then what followed it. */
  #held: ImportedEntry[] = [];
  #heldRecords = 0;
  #heldCharacters = 0;
  #lastAlias = '';

  constructor(emit: (entry: ImportedEntry) => void) {
    this.#emit = emit;
  }

  /** The reply that can still be added to. */
  get reply(): AssistantMessage | undefined {
    const kind = this.#held[0]?.body?.kind;
    return kind?.$case === 'assistantMessage' ? kind.assistantMessage : undefined;
  }

  /** Of the entry that comes last so far; empty before the first. */
  get lastAlias(): string {
    return this.#lastAlias;
  }

  add(entry: ImportedEntry, record: TranscriptRecord): void {
    const isReply = entry.body?.kind?.$case === 'assistantMessage';
    if (isReply) this.close();
    this.#lastAlias = entry.aliases[0] ?? '';
    if (!isReply && !this.reply) return this.#emit(entry);
    this.#held.push(entry);
    this.#count(record);
  }

  /** Notes that the record's content went into the reply. */
  join(record: TranscriptRecord, alias?: string): void {
    const [entry] = this.#held;
    if (!entry) return;
    if (alias !== undefined) entry.aliases.push(alias);
    entry.recordCount = record.index + 1;
    this.#count(record);
  }

  close(): void {
    for (const entry of this.#held) this.#emit(entry);
    [this.#held, this.#heldRecords, this.#heldCharacters] = [[], 0, 0];
  }

  #count({ text }: TranscriptRecord): void {
    this.#heldCharacters += text.length;
    if (++this.#heldRecords >= MAX_HELD_RECORDS || this.#heldCharacters >= MAX_HELD_CHARACTERS) this.close();
  }
}
