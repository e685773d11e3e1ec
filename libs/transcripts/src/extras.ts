import { EntryBody } from '@coppice/protocol';
import { hasSoundNumbers } from '@coppice/thread';
import { z } from 'zod';

/**
 * Each line that Coppice writes is a record of pi's format with one more key, `coppice`. On an entry's line that
 * holds the whole body in protobuf's JSON form, so a new kind or field needs no code here. A long text that pi's
 * fields already hold is pointed to, as in `{"$": "message.content.0.text"}`, and not repeated.
 */
const EXTRAS = z.object({
  body: z.record(z.string(), z.unknown()).optional(),
  /** The entry's parent, where lines that are no entries stand between the two. */
  parent: z.string().nullable().optional(),
  refers: z.string().optional(),
  /** The file has only the hashes of this entry's blobs. */
  blobsElsewhere: z.boolean().optional(),
  /** A blob that a later line needs, in base64. */
  blob: z.string().optional(),
});

export type Extras = z.infer<typeof EXTRAS>;
export type JsonRecord = Record<string, unknown>;

export interface OwnLine {
  /**
   * Unset on a line that is only there for pi, or to carry a blob or a title. Such a line stands for its parent:
   * as the parent of a line that pi appends, and as the leaf when it is the last.
   */
  readonly entry: OwnEntry | undefined;
  /** To be stored before this entry, or a later one, refers to them. */
  readonly blobs: Uint8Array[];
}

export interface OwnEntry {
  readonly body: EntryBody;
  /** Null for a root. */
  readonly parentAlias: string | null;
  /** Empty where the body refers to no entry. */
  readonly referredAlias: string;
  /** How many attachments and outputs were dropped from the body because the file lacks their bytes. */
  readonly lostBlobs: number;
}

const SHORTEST_SHARED_TEXT = 32;

/** A body for the `coppice` key of the given record. */
export function packBody(body: EntryBody, record: JsonRecord): JsonRecord {
  const paths = new Map([...textsOf(record)].map(([path, text]) => [text, path]));
  return rewrite(EntryBody.toJSON(body), (value) => {
    if (typeof value !== 'string' || value.length < SHORTEST_SHARED_TEXT) return value;
    const path = paths.get(value);
    return paths.delete(value) ? { $: path } : value;
  }) as JsonRecord;
}

/** Undefined for a line that isn't Coppice's, or whose extras this build can't read: pi's fields then serve. */
export function readExtras(record: JsonRecord): OwnLine | undefined {
  if (record.coppice === undefined) return undefined;
  const { coppice, ...piFields } = record;
  const extras = EXTRAS.safeParse(coppice).data;
  if (!extras) return undefined;
  const encoded = extras.blob === undefined ? imagesOf(piFields) : [extras.blob];
  const blobs = encoded.map((base64) => Buffer.from(base64, 'base64'));
  if (!extras.body) return { entry: undefined, blobs: extras.blob === undefined ? [] : blobs };

  const unpacked = unpackBody(extras, piFields);
  const parent = extras.parent === undefined ? record.parentId : extras.parent;
  const parentAlias = typeof parent === 'string' ? parent : null;
  return unpacked && { entry: { ...unpacked, parentAlias, referredAlias: extras.refers ?? '' }, blobs };
}

function unpackBody(extras: Extras, record: JsonRecord): Pick<OwnEntry, 'body' | 'lostBlobs'> | undefined {
  const texts = new Map(textsOf(record));
  let lostBlobs = 0;
  const restore = (value: unknown): unknown => {
    if (!isRecord(value)) return value;
    if (extras.blobsElsewhere && ('sha256' in value || 'blob' in value)) return void lostBlobs++;
    if (typeof value.$ !== 'string') return value;
    const text = texts.get(value.$);
    // Each text serves once, so that a body is never larger than its line.
    if (!texts.delete(value.$)) throw new RangeError('The line lacks a text that its extras point to');
    return text;
  };
  try {
    const body = EntryBody.fromJSON(rewrite(extras.body, restore));
    // A fraction in a count shows only here.
    EntryBody.encode(body);
    return body.kind && hasSoundNumbers(body) ? { body, lostBlobs } : undefined;
  } catch {
    return undefined;
  }
}

/** What a body can point to, by path, and as the body's JSON form would spell it. */
function* textsOf(parent: object, prefix = ''): Generator<[path: string, text: string]> {
  for (const [key, value] of Object.entries(parent) as [string, unknown][]) {
    const path = prefix + key;
    if (key === 'arguments') yield [path, JSON.stringify(value)];
    else if (typeof value === 'object' && value !== null) yield* textsOf(value, `${path}.`);
    else if (typeof value !== 'string' || key === 'data') continue;
    else yield [path, key === 'line' ? Buffer.from(value).toString('base64') : value];
  }
}

function imagesOf(record: JsonRecord): string[] {
  const { content } = isRecord(record.message) ? record.message : record;
  if (!Array.isArray(content)) return [];
  return content.flatMap((block: unknown) =>
    isRecord(block) && block.type === 'image' && typeof block.data === 'string' ? block.data : [],
  );
}

/** Copies JSON from the top down. Where `change` gives undefined, the value is left out. */
function rewrite(original: unknown, change: (value: unknown) => unknown): unknown {
  const value = change(original);
  if (value !== original) return value;
  if (Array.isArray(value))
    return value.map((item) => rewrite(item, change)).filter((item) => item !== undefined);
  if (!isRecord(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, rewrite(item, change)]));
}

function isRecord(value: unknown): value is JsonRecord {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
