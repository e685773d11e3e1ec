import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { EntryBody, ImportedEntry, ImportSessionRequest, required, StopReason } from '@coppice/protocol';
import type { Product } from './product';
import { createTextSource } from './varied-text';

const LIVE_ENTRIES = 100;
const ENTRIES_A_MESSAGE = 1000;

/** Imports one thread of 1 KB messages, whose compaction leaves the last 100 entries in the context. */
export async function createLongSession({ client, cluster }: Product, entryCount: number): Promise<string> {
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

  async function* requests(): AsyncIterable<ImportSessionRequest> {
    yield ImportSessionRequest.create({
      source: { format: 'bench', id: randomUUID() },
      session: { cwd: cluster.workDir },
    });
    for (let first = 0; first < entryCount; first += ENTRIES_A_MESSAGE) {
      const entries = Array.from({ length: Math.min(ENTRIES_A_MESSAGE, entryCount - first) }, (_, offset) =>
        ImportedEntry.create({ aliases: [String(first + offset)], body: bodyAt(first + offset) }),
      );
      yield { ...ImportSessionRequest.create(), entries };
    }
    yield ImportSessionRequest.create({ end: {} });
  }
  return required((await client.imports.importSession(requests())).session, 'the session').id;
}

/** Indexing trails an import, and would fall on whatever is timed next. */
export async function untilIndexed({ client }: Product): Promise<void> {
  while ((await client.search.searchSessions({ query: 'nowhere0found' })).indexing) await sleep(1000);
}
