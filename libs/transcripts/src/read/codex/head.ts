import { basename } from 'node:path';
import type { Head } from '../reader';
import { isFields, type TranscriptRecord } from '../records';
import { dateOf, fieldsOf, idOf, textOf } from '../shape';
import { CodexReader } from './reader';

/** A reverted thread goes on in another file, whose name adds an id of its own. */
const REVERTED = /^rollout-.*(_[0-9a-f-]{8,})\.jsonl/;

export function codexHead({ fields }: TranscriptRecord, path: string): Head | undefined {
  const isOldest =
    !('type' in fields) && 'timestamp' in fields && ('instructions' in fields || 'git' in fields);
  const meta = fields['type'] === 'session_meta' ? fieldsOf(fields['payload']) : isOldest ? fields : {};
  const threadId = textOf(meta['id']);
  if (threadId === '') return undefined;
  const provider = textOf(meta['model_provider']) || 'openai';
  return {
    format: 'codex',
    id: idOf(threadId + (REVERTED.exec(basename(path))?.[1] ?? '')),
    cwd: textOf(meta['cwd']),
    createdAt: dateOf(meta['timestamp']),
    isSpawned: isFields(meta['source']) && 'subagent' in meta['source'],
    startReader: (sink) => new CodexReader(sink, { path, threadId, provider }),
  };
}
