import { createHash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { type BlobRef, type EntryBody, type ImportedEntry, type ImportEnd } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing';
import { openTranscript, readTranscript, type Transcript } from '../src/read/transcript';
import { Warnings } from '../src/read/warnings';

export interface Reading {
  readonly transcript: Transcript;
  readonly entries: ImportedEntry[];
  readonly end: ImportEnd | undefined;
  readonly warnings: Warnings;
  readonly blobs: Map<string, Buffer>;
}

export function jsonLines(records: readonly (object | string)[]): string {
  return records
    .map((record) => `${typeof record === 'string' ? record : JSON.stringify(record)}\n`)
    .join('');
}

export function sha256(bytes: Uint8Array | string): string {
  return createHash('sha256').update(bytes).digest('hex');
}

export function saved(content: string | Uint8Array, name = 'session.jsonl', folder = makeTempDir()): string {
  const path = join(folder, name);
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, content);
  return path;
}

export async function readPath(path: string): Promise<Reading> {
  const transcript = await openTranscript(path);
  const [warnings, blobs] = [new Warnings(), new Map<string, Buffer>()];
  async function saveBlob(bytes: Uint8Array): Promise<BlobRef> {
    blobs.set(sha256(bytes), Buffer.from(bytes));
    return { sha256: sha256(bytes), sizeBytes: bytes.length };
  }
  const entries: ImportedEntry[] = [];
  let end: ImportEnd | undefined;
  for await (const batch of readTranscript(transcript, { saveBlob, warnings })) {
    entries.push(...batch.entries);
    end = batch.end;
  }
  return { transcript, entries, end, warnings, blobs };
}

export function read(records: readonly (object | string)[]): Promise<Reading> {
  return readPath(saved(jsonLines(records)));
}

/** The path to the last entry, less the foreign records. */
export function threadOf({ entries }: Reading): string[] {
  const paths = new Map<string, string[]>();
  let path: string[] = [];
  for (const { aliases, parent, body, yieldsToEarlier } of entries) {
    if (yieldsToEarlier && paths.has(aliases[0] ?? '')) continue;
    if (parent?.$case === 'root') path = [];
    if (parent?.$case === 'parentAlias') path = paths.get(parent.parentAlias) ?? [];
    if (parent?.$case === 'likelyParentAlias') path = paths.get(parent.likelyParentAlias) ?? path;
    if (body?.kind?.$case !== 'foreignRecord') path = [...path, described(body)];
    for (const alias of aliases) paths.set(alias, path);
  }
  return path;
}

function described(body: EntryBody | undefined): string {
  const kind = body?.kind;
  if (kind?.$case === 'userMessage') return `user: ${kind.userMessage.text}`;
  if (kind?.$case === 'note') return `${kind.note.source}: ${kind.note.text}`;
  if (kind?.$case === 'compaction') return `summary: ${kind.compaction.summary}`;
  if (kind?.$case === 'toolResult') {
    const { toolName, subject, text } = kind.toolResult;
    return `${toolName} ${subject}: ${text}`;
  }
  if (kind?.$case !== 'assistantMessage') return kind?.$case ?? '';
  const parts = kind.assistantMessage.parts.map(({ part }) =>
    part?.$case === 'toolCall' ? `call ${part.toolCall.id}` : part?.$case === 'text' ? part.text : 'thinks',
  );
  return `model: ${parts.join(', ')}`;
}
