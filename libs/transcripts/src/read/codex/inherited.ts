// The file of a fork, and the next file of a reverted thread, hold only their own records. The header's
// `history_base` names the file that holds the earlier ones, and says how much of it counts.
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { CoppiceError } from '@coppice/protocol';
import { z } from 'zod';
import { agentFolderOf } from '../agent-folder';
import { findTranscripts, TRANSCRIPT_NAME } from '../find-transcripts';
import { aliasByContent } from '../reader';
import { readRecords, type TranscriptRecord } from '../records';
import { fieldsOf, idOf } from '../shape';

const END = z.coerce.number().int().positive().optional().catch(undefined);
/** `thread_id` is the id of a file, which is its thread's only for a thread's first file. */
const BASE = z.object({ thread_id: z.string().catch(''), end_ordinal_exclusive: END, end_byte_offset: END });
const REVERTED = /^rollout-.*(_[0-9a-f-]{8,})\.jsonl/;
const DAY_FOLDER = /\/\d{4}\/\d\d\/\d\d$/;

type Base = z.infer<typeof BASE>;
type Warn = (problem: string) => void;

interface Rollout {
  readonly path: string;
  readonly header: TranscriptRecord;
}

/** A reverted thread goes on in another file, whose name adds `_` and an id of its own. Empty for any other. */
export function revertSuffixOf(path: string): string {
  return REVERTED.exec(basename(path))?.[1] ?? '';
}

export function baseOf({ fields }: TranscriptRecord): Base | undefined {
  return BASE.safeParse(fieldsOf(fields['payload'])['history_base']).data;
}

/** The records that come before a file's own, oldest first, from as many files as can be found. */
export async function* readInherited(
  path: string,
  header: TranscriptRecord,
  warn: Warn,
): AsyncGenerator<TranscriptRecord> {
  const sources: { path: string; base: Base }[] = [];
  const seen = new Set([resolve(path)]);
  for (let base = baseOf(header); base;) {
    const source = await findRollout(base.thread_id, resolve(path), seen, warn);
    if (!source) {
      // A warning quotes nothing but an id that is plainly one.
      const named = /^[0-9a-f-]{36}$/.test(base.thread_id) ? `rollout-*${base.thread_id}.jsonl` : 'that file';
      warn(
        `Its earlier history is in another file, which is missing. Put ${named} beside it, and import again.`,
      );
      break;
    }
    seen.add(source.path);
    sources.unshift({ path: source.path, base });
    base = baseOf(source.header);
  }
  const { line, byteOffset, index } = header;
  for (const source of sources) {
    for await (const record of readUpTo(source.base, source.path, warn)) {
      const inheritedAs = `${idOf(source.base.thread_id)}${aliasByContent(record)}`;
      yield { ...record, line, byteOffset, index, inheritedAs };
    }
  }
}

/** Ordinals decide where the records have them, since they outlast a change of line ends. */
async function* readUpTo(base: Base, path: string, warn: Warn): AsyncGenerator<TranscriptRecord> {
  const { end_ordinal_exclusive: endOrdinal, end_byte_offset: endByte = Infinity } = base;
  const where = `Its earlier history is in ${basename(path)}`;
  try {
    for await (const record of readRecords(path)) {
      if ('problem' in record) {
        if (record.byteOffset < endByte)
          warn(`${where}, whose line ${record.line} is ${record.problem}, and was skipped.`);
        continue;
      }
      const { ordinal } = record.fields;
      const [start, size, end] =
        typeof ordinal === 'number' && endOrdinal !== undefined
          ? [ordinal, 1, endOrdinal]
          : [record.byteOffset, Buffer.byteLength(record.text) + '\r\n'.length, endByte];
      if (start >= end) return;
      if (record.index > 0) yield record;
      if (start + size >= end) return;
    }
    warn(`${where}, which ends too soon, so a part of that is missing.`);
  } catch (error) {
    if (!(error instanceof CoppiceError)) throw error;
    warn(`${where}, and a part of that is missing. ${error.message}`);
  }
}

async function findRollout(
  id: string,
  ownPath: string,
  seen: ReadonlySet<string>,
  warn: Warn,
): Promise<Rollout | undefined> {
  for await (const path of candidatesFor(id, ownPath)) {
    if (seen.has(path)) continue;
    try {
      const header = await headerOf(path);
      const ownId = revertSuffixOf(path).slice(1) || fieldsOf(header?.fields['payload'])['id'];
      if (header && ownId === id) return { path, header };
    } catch (error) {
      if (!(error instanceof CoppiceError)) throw error;
      if (basename(path).includes(id))
        warn(`Its earlier history may be in ${basename(path)}. ${error.message}`);
    }
  }
  return undefined;
}

/** Files with the id in their names, beside the file that inherits and then where Codex keeps them; last, renamed ones beside it. */
async function* candidatesFor(id: string, ownPath: string): AsyncGenerator<string> {
  const folder = dirname(ownPath);
  const isNamed = (path: string): boolean => basename(path).includes(`${id}.jsonl`);
  const names = await readdir(folder).catch(() => []);
  const beside = names.filter((name) => TRANSCRIPT_NAME.test(name)).map((name) => join(folder, name));
  yield* beside.filter(isNamed);

  const home = agentFolderOf(ownPath);
  const datedRoot = DAY_FOLDER.test(folder) ? [folder.replace(DAY_FOLDER, '') || folder] : [];
  const roots = home ? [join(home, 'sessions'), join(home, 'archived_sessions')] : datedRoot;
  yield* (await findTranscripts(roots))
    .map(({ path }) => path)
    .filter((path) => isNamed(path) && !beside.includes(path));
  yield* beside.filter((path) => !isNamed(path));
}

async function headerOf(path: string): Promise<TranscriptRecord | undefined> {
  for await (const record of readRecords(path))
    return 'fields' in record && record.fields['type'] === 'session_meta' ? record : undefined;
  return undefined;
}
