import type { ImportedEntry, ImportEnd } from '@coppice/protocol';
import { compactionBody, foreignBody, noteBody } from '../bodies';
import { Calls } from '../calls';
import { entryOf, type Meaning, type Reader, type Sink, unlessMisshapen } from '../reader';
import { Recent } from '../recent';
import type { Fields, TranscriptRecord } from '../records';
import { ReplyWindow } from '../reply-window';
import { content, count, dateOf, fieldsOf, idOf, shaped } from '../shape';
import { mergePiece, readContent, readPiece, readUserRecord, userBody } from './messages';
import { Titles } from './titles';

const REMEMBERED_STEP_RECORDS = 10_000;

/**
 * Claude Code's parent links fork where the conversation doesn't: each result hangs off the piece with its own
 * call. So a link to any record of the current step (the latest prompt or reply, and all since) means "next".
 */
export class ClaudeCodeReader implements Reader {
  readonly #sink: Sink;
  readonly #isSpawned: boolean;
  readonly #window: ReplyWindow;
  readonly #calls = new Calls();
  readonly #titles = new Titles();
  readonly #step = new Recent<true>(REMEMBERED_STEP_RECORDS);
  #hasTree = false;
  #replyId = '';
  /** From a compaction's boundary, for the summary that follows. */
  #compactMetadata: Fields = {};

  constructor(sink: Sink, isSpawned: boolean) {
    this.#sink = sink;
    this.#isSpawned = isSpawned;
    this.#window = new ReplyWindow(sink.emit);
  }

  async read(record: TranscriptRecord): Promise<void> {
    const uuid = idOf(record.fields['uuid']);
    if (this.#step.get(uuid))
      return this.#sink.warn(record, 'It repeats the id of an earlier record, and was skipped.');
    this.#titles.see(record.fields);
    const meanings = await unlessMisshapen(record, this.#sink, () => this.#interpret(record));
    this.#place(record, meanings ?? [foreign(record)]);
    if (uuid === '') return;
    this.#step.set(uuid, true);
    this.#hasTree ||= !this.#isInlineSubagent(record.fields);
  }

  async finish(): Promise<ImportEnd> {
    this.#window.close();
    return { title: this.#titles.best, leafAlias: '' };
  }

  async #interpret(record: TranscriptRecord): Promise<Meaning[]> {
    const { fields } = record;
    const { saveBlob } = this.#sink;
    const { type, subtype, message } = fields;
    if (this.#isInlineSubagent(fields)) return [foreign(record)];
    if (subtype === 'compact_boundary') this.#compactMetadata = fieldsOf(fields['compactMetadata']);

    if (fields['isCompactSummary'] === true || fields['isApiErrorMessage'] === true) {
      const said = await readContent(
        shaped(content, fieldsOf(message)['content'], 'message.content'),
        saveBlob,
      );
      return [type === 'user' ? this.#compaction(said.text) : { body: noteBody('error', said, true) }];
    }
    if (type === 'assistant') return this.#interpretPiece(record);
    if (type === 'user')
      return (await readUserRecord(fields, this.#calls, saveBlob)).map((body) => ({ body }));
    const attachment = fieldsOf(fields['attachment']);
    if (type !== 'attachment' || attachment['type'] !== 'queued_command') return [foreign(record)];
    const said = await readContent(shaped(content, attachment['prompt'], 'attachment.prompt'), saveBlob);
    return [{ body: userBody(said, attachment['isMeta'] === true) }];
  }

  #compaction(summary: string): Meaning {
    const { preTokens, preservedSegment } = this.#compactMetadata;
    this.#compactMetadata = {};
    const referredAlias = idOf(fieldsOf(preservedSegment)['headUuid']);
    return { body: compactionBody(summary, count.parse(preTokens)), referredAlias };
  }

  #interpretPiece(record: TranscriptRecord): Meaning[] {
    const { replyId, message, isPartial } = readPiece(record.fields);
    const kept = isPartial ? [foreign(record)] : [];
    const reply = replyId !== '' && replyId === this.#replyId ? this.#window.reply : undefined;
    this.#replyId = replyId;
    this.#calls.remember(message.parts);
    if (!reply)
      return [{ body: { kind: { $case: 'assistantMessage', assistantMessage: message } } }, ...kept];
    mergePiece(reply, message);
    this.#window.join(record, isPartial ? undefined : aliasOf(record));
    return kept;
  }

  /** A record may give several entries. Its id goes to the last, where its children belong. */
  #place(record: TranscriptRecord, meanings: readonly Meaning[]): void {
    const { fields } = record;
    for (const [index, meaning] of meanings.entries()) {
      const kind = meaning.body.kind?.$case;
      const jump = index === 0 ? this.#jumpOf(fields) : undefined;
      if (jump || kind === 'assistantMessage' || (kind === 'userMessage' && fields['type'] === 'user')) {
        this.#step.clear();
        this.#window.close();
      }
      const { lastAlias } = this.#window;
      const entry = entryOf(record, meaning, {
        aliases: [index === meanings.length - 1 ? aliasOf(record) : `${aliasOf(record)}+${index}`],
        parent:
          jump ?? (lastAlias ? { $case: 'likelyParentAlias', likelyParentAlias: lastAlias } : undefined),
        createdAt: dateOf(fields['timestamp']),
        // A reply that comes again may have gained pieces since it was imported. Any other is a copy.
        yieldsToEarlier: kind !== 'assistantMessage' || jump?.$case === 'root',
      });
      this.#window.add(entry, record);
    }
  }

  /** The record's parent, unless it just follows the entry before. */
  #jumpOf(fields: Fields): ImportedEntry['parent'] {
    const { type, subtype, uuid } = fields;
    // These can be written late, with a parent that would lead the thread around what happened meanwhile.
    const isUnreliable = type === 'progress' || subtype === 'api_error' || this.#isInlineSubagent(fields);
    if (!this.#hasTree || idOf(uuid) === '' || isUnreliable) return undefined;
    const parent = idOf(fields['parentUuid']) || idOf(fields['logicalParentUuid']);
    if (parent === '') return subtype === 'compact_boundary' ? undefined : { $case: 'root', root: true };
    return this.#step.get(parent) ? undefined : { $case: 'likelyParentAlias', likelyParentAlias: parent };
  }

  #isInlineSubagent({ isSidechain }: Fields): boolean {
    return isSidechain === true && !this.#isSpawned;
  }
}

function aliasOf({ fields, index }: TranscriptRecord): string {
  return idOf(fields['uuid']) || `#${index}`;
}

function foreign(record: TranscriptRecord): Meaning {
  return { body: foreignBody('claude-code', record.fields['type'], record) };
}
