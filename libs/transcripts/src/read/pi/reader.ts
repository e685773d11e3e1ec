import type { ImportedEntry, ImportEnd } from '@coppice/protocol';
import { type OwnEntry, readExtras } from '../../extras';
import { foreignBody } from '../bodies';
import { Calls } from '../calls';
import { aliasByContent, entryOf, type Meaning, type Reader, type Sink, unlessMisshapen } from '../reader';
import type { TranscriptRecord } from '../records';
import { dateOf, fieldsOf, idOf, textOf } from '../shape';
import { BlobFolder, TEXT_REFERENCE } from './blob-folder';
import { aliasAt, meaningOf } from './entries';
import { OwnLines } from './own-lines';

/** Reads pi's format, which Veyyon, oh-my-pi and Coppice write too. One record is one entry. */
export class PiReader implements Reader {
  readonly #sink: Sink;
  readonly #path: string;
  /** 1 after a title slot. */
  readonly #headerIndex: number;
  readonly #calls = new Calls();
  readonly #own: OwnLines;
  #leafAlias = '';
  #slotTitle = '';
  #title = '';
  #isUsersTitle = false;

  constructor(sink: Sink, path: string, headerIndex: number) {
    this.#sink = sink;
    this.#own = new OwnLines(sink);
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
    const own = readExtras(record.fields);
    for (const bytes of own?.blobs ?? []) await this.#own.saveBlob(bytes);
    if (own && !own.entry) {
      this.#leafAlias = this.#own.standIn(record.fields);
    } else {
      this.#leafAlias = '';
      await this.#readEntry(record, own?.entry);
    }
  }

  async finish(): Promise<ImportEnd> {
    return { title: this.#slotTitle || this.#title, leafAlias: this.#leafAlias };
  }

  async #readEntry(record: TranscriptRecord, own: OwnEntry | undefined): Promise<void> {
    const { id, parentId, timestamp, message } = record.fields;
    const meaning = (own && this.#own.meaningOf(record, own)) ?? (await this.#interpret(record));
    const parent = own ? own.parentAlias : parentId;
    this.#sink.emit(
      entryOf(record, meaning, {
        aliases: idOf(id) ? [idOf(id)] : [aliasByContent(record), aliasAt(record.index)],
        parent: parent === undefined ? undefined : parentOf(this.#own.resolve(idOf(parent))),
        createdAt: dateOf(timestamp) ?? dateOf(fieldsOf(message)['timestamp']),
      }),
    );
  }

  async #interpret(record: TranscriptRecord): Promise<Meaning> {
    const { saveBlob, warn } = this.#sink;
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
    if (!meaning) return { body: foreignBody('pi', fields['type'], record) };
    return { ...meaning, referredAlias: this.#own.resolve(meaning.referredAlias ?? '') };
  }

  #retitle(title: unknown, source: unknown): void {
    if (this.#isUsersTitle && source === 'auto') return;
    this.#title = textOf(title);
    this.#isUsersTitle = source === 'user' && this.#title !== '';
  }
}

function parentOf(parentAlias: string): ImportedEntry['parent'] {
  return parentAlias ? { $case: 'parentAlias', parentAlias } : { $case: 'root', root: true };
}
