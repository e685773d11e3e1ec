import { basename } from 'node:path';
import type { Head } from '../reader';
import type { Fields, TranscriptRecord } from '../records';
import { dateOf, idOf, textOf } from '../shape';
import { ClaudeCodeReader } from './reader';

const NAMED_BY_ID = /^([0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})\.jsonl/;

/** There is no header: the first record of the tree stands in for one. */
export function claudeCodeHead({ fields }: TranscriptRecord, path: string): Head | undefined {
  const { type, uuid, sessionId, agentId, isSidechain } = fields;
  if (!textOf(type) || !textOf(uuid) || !textOf(sessionId)) return undefined;
  const isSpawned = isSidechain === true && textOf(agentId) !== '';
  // A resumed or forked session can begin with lines that still carry its source's id.
  const ownId = NAMED_BY_ID.exec(basename(path))?.[1] ?? textOf(sessionId);
  return {
    format: 'claude-code',
    id: idOf(isSpawned ? `agent-${textOf(agentId)}-${textOf(sessionId)}` : ownId),
    cwd: textOf(fields['cwd']),
    createdAt: dateOf(fields['timestamp']),
    isSpawned,
    startReader: (sink) => new ClaudeCodeReader(sink, isSpawned),
  };
}

export function isClaudeCodeBookkeeping(fields: Fields): boolean {
  return 'type' in fields && ['leafUuid', 'sessionId', 'messageId'].some((key) => key in fields);
}
