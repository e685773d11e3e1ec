import { EntryBody, StopReason } from '@coppice/protocol';
import { importThread } from '@coppice/testing';
import type { Product } from './product';
import { createTextSource } from './varied-text';

export const LIVE_ENTRIES = 100;

/** Imports one thread of 1 KB messages, whose compaction leaves the last 100 entries in the context. */
export function createLongSession({ client, cluster }: Product, entryCount: number): Promise<string> {
  const nextText = createTextSource(entryCount);
  const bodyAt = (index: number): EntryBody => {
    if (index === entryCount - LIVE_ENTRIES)
      return EntryBody.create({ kind: { $case: 'compaction', compaction: { summary: nextText() } } });
    if (index % 2 === 0)
      return { kind: { $case: 'userMessage', userMessage: { text: nextText(), attachments: [] } } };
    const parts = [{ part: { $case: 'text' as const, text: nextText() } }];
    const assistantMessage = { parts, model: 'fake/coder', stopReason: StopReason.FINISHED };
    return EntryBody.create({ kind: { $case: 'assistantMessage', assistantMessage } });
  };

  return importThread(client, { cwd: cluster.workDir, entryCount, bodyAt });
}
