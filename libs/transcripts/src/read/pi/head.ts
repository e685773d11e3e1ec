import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Head } from '../reader';
import type { Fields, TranscriptRecord } from '../records';
import { dateOf, idOf, textOf } from '../shape';
import { PiReader } from './reader';

/** Veyyon and oh-my-pi put this before the header, and overwrite it on a rename. */
export function isTitleSlot({ type }: Fields): boolean {
  return type === 'title';
}

export function piHead({ fields, index }: TranscriptRecord, path: string): Head | undefined {
  if (fields['type'] !== 'session' || textOf(fields['id']) === '') return undefined;
  return {
    format: 'pi',
    id: idOf(fields['id']),
    cwd: textOf(fields['cwd']),
    createdAt: dateOf(fields['timestamp']),
    // A subagent's transcript is among its parent's artifacts, in a folder named like the parent's.
    isSpawned: existsSync(`${dirname(resolve(path))}.jsonl`),
    startReader: (sink) => new PiReader(sink, path, index),
  };
}
