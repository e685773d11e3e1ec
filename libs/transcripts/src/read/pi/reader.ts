import type { ImportedEntry, ImportEnd } from '@coppice/protocol';
import { foreignBody } from '../bodies';
import { Calls } from '../calls';
import { entryOf, type Reader, type Sink, unlessMisshapen } from '../reader';
import type { Fields, TranscriptRecord } from '../records';
import { dateOf, fieldsOf, idOf, textOf } from '../shape';
import { BlobFolder, TEXT_REFERENCE } from './blob-folder';
import { aliasAt, meaningOf } from './entries';

/** Reads pi's format, which Veyyon, oh-my-pi and Coppice write too. One record is one entry. */
export class PiReader implements Reader {
  readonly #sink: Sink;
  readonly #path: string;
  /** 1 after a title slot. */
  readonly #headerIndex: number;
  readonly #calls = new Calls();
  #slotTitle = '';
  #title = '';
  #isUsersTitle = false;

  constructor(sink: Sink, path: string, headerIndex: number) {
    this.#sink = sink;
    this.#path = path;
    this.#headerIndex = headerIndex;
  }

  async read(written: TranscriptRecord): Promise<void> {
    // A file can gain a slot, and that must not renumber its records.
    const record = { ...written, index: written.index - this.#headerIndex };
    const { type, title, titleSource, source, name } = record.fields;
    if (record.index < 0) return void (this.#slotTitle = textOf(title));
    if (record.index === 0) return this.#retitle(title, titleSource);
    if (typeof type !== 'string') return this.#sink.warn(record, 'It has no type, and was skipped.');
    if (type === 'title_change') this.#retitle(title, source);
    if (type === 'session_info') this.#retitle(name, 'user');
    await this.#readEntry(record);
  }

  async finish(): Promise<ImportEnd> {
    return { title: this.#slotTitle || this.#title, leafAlias: '' };
  }

  async #readEntry(record: TranscriptRecord): Promise<void> {
    const { saveBlob, warn, emit } = this.#sink;
    const blobs = new BlobFolder(this.#path, () =>
      warn(record, 'A blob that it refers to is missing, damaged or too large.'),
    );
    if (record.text.includes(TEXT_REFERENCE)) {
      const fields = fieldsOf(await blobs.withTexts(record.fields));
      record = { ...record, fields, text: JSON.stringify(fields) };
    }
    const { fields } = record;
    const around = { calls: this.#calls, blobs, saveBlob };
    const meaning = await unlessMisshapen(record, this.#sink, () => meaningOf(fields, around));
    emit(
      entryOf(record, meaning ?? { body: foreignBody('pi', fields['type'], record) }, {
        aliases: [idOf(fields['id']) || aliasAt(record.index)],
        parent: parentOf(fields),
        createdAt: dateOf(fields['timestamp']) ?? dateOf(fieldsOf(fields['message'])['timestamp']),
      }),
    );
  }

  #retitle(title: unknown, source: unknown): void {
    if (this.#isUsersTitle && source === 'auto') return;
    this.#title = textOf(title);
    this.#isUsersTitle = source === 'user' && this.#title !== '';
  }
}

function parentOf({ parentId }: Fields): ImportedEntry['parent'] {
  if (parentId === undefined) return undefined;
  const parentAlias = idOf(parentId);
  return parentAlias ? { $case: 'parentAlias', parentAlias } : { $case: 'root', root: true };
}
