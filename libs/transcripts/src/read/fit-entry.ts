import { type EntryBody, ImportedEntry, LIMITS } from '@coppice/protocol';
import { keepEnds } from '@coppice/thread';
import { attach, blobPath, type SaveBlob } from './attachments';
import { noteBody } from './bodies';

// With three texts an item, these two keep a shortened entry within half of the limit.
const KEPT_TEXT_BYTES = 16 * 1024;
const KEPT_ITEMS = 100;
/** Each reader of an entry pays for every field, however short, and so does its line in an export. */
const MAX_FIELDS = 100_000;

export interface SizedEntry {
  readonly entry: ImportedEntry;
  /** At least what it encodes to. */
  readonly sizeBytes: number;
}

/** Shortens an entry that is too large. Not every kind can refer to a blob, so a note before it has the whole. */
export async function fitEntry(entry: ImportedEntry, save: SaveBlob): Promise<SizedEntry[]> {
  const kind = entry.body?.kind;
  const whole = sized(entry);
  // A field takes a byte at least, which spares most entries the count.
  const isCrowded = whole.sizeBytes > MAX_FIELDS && countFields(kind) > MAX_FIELDS;
  if ((whole.sizeBytes <= LIMITS.entryBytes && !isCrowded) || !kind) return [whole];

  const bytes = kind.$case === 'foreignRecord' ? kind.foreignRecord.line : Buffer.from(allText(kind));
  const attachments = await attach('whole.txt', { mediaType: 'text/plain', bytes }, save);
  const advice = `It is whole in ${attachments.flatMap(({ blob }) => (blob ? blobPath(blob) : [])).join(' and ')}.`;
  const alias = `${entry.aliases[0]}+whole`;
  const body = noteBody('overflow', { text: `The next entry was shortened. ${advice}`, attachments }, true);
  return [
    sized({ ...entry, aliases: [alias], referredAlias: '', body }),
    sized({ ...entry, parent: { $case: 'parentAlias', parentAlias: alias }, body: shortened(kind, advice) }),
  ];
}

/** Most entries are far below the limit, and a rough bound spares them an encoding. */
function sized(entry: ImportedEntry): SizedEntry {
  const bound = sizeBound(entry);
  const sizeBytes = bound <= LIMITS.entryBytes ? bound : ImportedEntry.encode(entry).finish().length;
  return { entry, sizeBytes };
}

function sizeBound(value: unknown): number {
  const FIELD_BYTES = 16;
  if (typeof value === 'string') return FIELD_BYTES + 3 * value.length;
  if (value instanceof Uint8Array) return FIELD_BYTES + value.length;
  if (typeof value !== 'object' || value === null) return FIELD_BYTES;
  return Object.values(value).reduce<number>((sum, item) => sum + sizeBound(item), FIELD_BYTES);
}

function countFields(value: unknown): number {
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return 1;
  return Object.values(value).reduce<number>((sum, item) => sum + countFields(item), 1);
}

function allText(value: unknown): string {
  if (typeof value === 'string') return value;
  if (typeof value !== 'object' || value === null || value instanceof Uint8Array) return '';
  const texts = Object.entries(value).map(([key, item]) => (key === '$case' ? '' : allText(item)));
  return texts.filter(Boolean).join('\n\n');
}

function shortened(kind: NonNullable<EntryBody['kind']>, advice: string): EntryBody {
  if (kind.$case !== 'foreignRecord') return { kind: shorten(kind, advice) as typeof kind };
  const line = Buffer.from(JSON.stringify({ type: 'overflow', advice }));
  return { kind: { ...kind, foreignRecord: { ...kind.foreignRecord, type: 'overflow', line } } };
}

function shorten(value: unknown, advice: string): unknown {
  if (typeof value === 'string') return keepEnds(value, KEPT_TEXT_BYTES, advice);
  if (value instanceof Uint8Array) return new Uint8Array();
  if (Array.isArray(value)) return value.slice(0, KEPT_ITEMS).map((item) => shorten(item, advice));
  if (typeof value !== 'object' || value === null || value instanceof Date) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, shorten(item, advice)]));
}
