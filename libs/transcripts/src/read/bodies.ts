import { type CarriedFacts, type EntryBody, type ReplyPart, StopReason, type Usage } from '@coppice/protocol';
import type { Said } from './attachments';
import type { TranscriptFormat } from './reader';
import type { TranscriptRecord } from './records';
import { idOf } from './shape';

const NO_BYTES = new Uint8Array();

export const STOPPED_BY_USER: EntryBody = { kind: { $case: 'runCutShort', runCutShort: { byUser: true } } };

export function promptBody({ text, attachments }: Said): EntryBody {
  return { kind: { $case: 'userMessage', userMessage: { text, attachments } } };
}

export function noteBody(source: string, { text, attachments }: Said, outsideContext = false): EntryBody {
  return { kind: { $case: 'note', note: { source, text, attachments, outsideContext, fileChanges: [] } } };
}

export function compactionBody(summary: string, tokensBefore = 0, facts?: CarriedFacts): EntryBody {
  return {
    kind: {
      $case: 'compaction',
      compaction: { summary, firstKeptId: 0, tokensBefore, tokensAfter: 0, facts },
    },
  };
}

export function foreignBody(format: TranscriptFormat, type: unknown, { text }: TranscriptRecord): EntryBody {
  const foreignRecord = { format, type: idOf(type) || 'unknown', line: Buffer.from(text) };
  return { kind: { $case: 'foreignRecord', foreignRecord } };
}

/** Another agent's signatures aren't carried over: a provider takes them only in the request they were made for. */
function replyPart(part: ReplyPart['part']): ReplyPart {
  return { part, providerState: NO_BYTES, incomplete: false };
}

export function textPart(text: string): ReplyPart {
  return replyPart({ $case: 'text', text });
}

export function reasoningPart(reasoning: string): ReplyPart {
  return replyPart({ $case: 'reasoning', reasoning });
}

export function callPart(id: string, name: string, written: unknown): ReplyPart {
  const toolCall = {
    id,
    name,
    arguments: typeof written === 'string' ? written : JSON.stringify(written ?? {}),
  };
  return replyPart({ $case: 'toolCall', toolCall });
}

export function usualStopReason(parts: readonly ReplyPart[]): StopReason {
  return parts.some(({ part }) => part?.$case === 'toolCall') ? StopReason.TOOL_CALLS : StopReason.FINISHED;
}

export const NO_USAGE: Usage = {
  inputTokens: 0,
  outputTokens: 0,
  cacheReadTokens: 0,
  cacheWriteTokens: 0,
  costUsd: 0,
};
