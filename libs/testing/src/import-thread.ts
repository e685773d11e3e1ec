import { randomUUID } from 'node:crypto';
import type { GatewayClient } from '@coppice/client';
import { type EntryBody, ImportedEntry, ImportSessionRequest, required } from '@coppice/protocol';

const ENTRIES_A_MESSAGE = 1000;

export interface Thread {
  readonly cwd: string;
  readonly entryCount: number;
  readonly bodyAt: (index: number) => EntryBody;
}

/** The quick way to a long session. Returns its id. */
export async function importThread(
  client: GatewayClient,
  { cwd, entryCount, bodyAt }: Thread,
): Promise<string> {
  async function* requests(): AsyncIterable<ImportSessionRequest> {
    yield ImportSessionRequest.create({
      source: { format: 'generated', id: randomUUID() },
      session: { cwd },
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
