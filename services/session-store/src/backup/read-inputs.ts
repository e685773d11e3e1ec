import { type BackupInput, type BackupRecord, type Input, InputState } from '@coppice/protocol';
import { blobsOfAttachments } from '@coppice/thread';
import type { Sql } from '../database/sql';
import { readEntry } from '../entries/read';
import { type InputRow, toInput } from '../inputs/rows';
import { readPages } from './pages';
import type { BlobReader } from './read-blobs';
import type { Moment } from './read-moment';

interface Row extends InputRow {
  readonly key: string;
  readonly position: number;
  readonly digest: Buffer;
  readonly cleared_by: string | null;
}

export async function* readInputs(
  sql: Sql,
  { sessionId, cursor, waiting }: Moment,
  blobs: BlobReader,
): AsyncIterable<BackupRecord['kind']> {
  async function* recordsOf(inputs: BackupInput[]): AsyncIterable<BackupRecord['kind']> {
    yield* blobs.read(blobsOfAttachments(inputs.flatMap(({ input }) => input?.message?.attachments ?? [])));
    if (inputs.length > 0) yield { $case: 'inputs', inputs: { sessionId, inputs } };
  }

  const pages = readPages<Row>(
    sql,
    '',
    (after) => sql`
      select id as key, position, digest, cleared_by, record, message, coalesce(octet_length(message), 0) as bytes
      from inputs where session_id = ${sessionId} and id > ${after} and position <= ${cursor}`,
  );
  for await (const rows of pages) {
    const page: BackupInput[] = [];
    for (const row of rows) {
      const [now, then] = [toInput(row), waiting.get(row.key)];
      const { position, digest } = row;
      if (!then) {
        page.push({ input: now, position, digest, clearedBy: row.cleared_by ?? '' });
      } else if (now.state === InputState.DELIVERED) {
        // A record of its own, since the page's size didn't count this message.
        const input = { ...then, message: await readDeliveredMessage(sql, now) };
        yield* recordsOf([{ input, position, digest, clearedBy: '' }]);
      } else {
        page.push({ input: { ...then, message: now.message }, position, digest, clearedBy: '' });
      }
    }
    yield* recordsOf(page);
  }
}

async function readDeliveredMessage(sql: Sql, { sessionId, entryId }: Input): Promise<Input['message']> {
  const kind = (await readEntry(sql, sessionId, entryId))?.body?.kind;
  return kind?.$case === 'userMessage' ? kind.userMessage : undefined;
}
