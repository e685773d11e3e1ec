import { homedir } from 'node:os';
import { setImmediate as letOthersRun } from 'node:timers/promises';
import { knownSecrets } from '@coppice/profile';
import {
  type Entry,
  ExportFormat,
  type ExportSessionRequest,
  type ExportSessionResponse,
  LIMITS,
  required,
  type Session,
  type StoredSession,
} from '@coppice/protocol';
import { Masker } from '@coppice/tools/masker';
import { EntryWriter, headerLine, titleLine } from '@coppice/transcripts/write';
import type { Store } from '../../change/store';
import { readSession } from '../../rows/sessions';
import { getBlob } from '../blobs';
import { readEntriesForExclusion, readHistory } from './history';
import { Redactor } from './redactor';

export async function* exportSession(
  store: Store,
  { sessionId, format }: ExportSessionRequest,
): AsyncGenerator<ExportSessionResponse> {
  const { stored } = await readSession(store, sessionId);
  const redactor = await redactorFor(store, required(stored.session, 'the session'));
  const pieces = (format === ExportFormat.JSONL ? jsonLines : page)(store, stored, redactor);
  for await (const chunk of inChunks(pieces)) yield { chunk };
  // A delete would have ended the history early, and that must not pass for a whole file.
  await readSession(store, sessionId);
}

async function redactorFor(store: Store, { id, cwd }: Session): Promise<Redactor> {
  const { home } = store;
  const masker = new Masker(await knownSecrets(home, [process.env]));
  const known = { userHomes: [homedir()], ownPaths: [] };
  return new Redactor(masker, cwd, known, (sha256) => readBlob(store, id, sha256));
}

async function* redactedHistory(
  store: Store,
  stored: StoredSession,
  redactor: Redactor,
): AsyncGenerator<Entry> {
  for await (const entry of readHistory(store.sql, stored)) yield await redactor.entry(entry);
}

async function* jsonLines(store: Store, stored: StoredSession, redactor: Redactor): AsyncGenerator<string> {
  const session = required(stored.session, 'the session');
  const writer = new EntryWriter({
    readBlob: redactor.readBlob,
    async readEntriesForExclusion(exclusion) {
      const entries = await readEntriesForExclusion(store.sql, session.id, exclusion);
      return Promise.all(entries.map((entry) => redactor.entry(entry)));
    },
  });
  yield headerLine(session);
  for await (const entry of redactedHistory(store, stored, redactor)) yield* writer.linesOf(entry);
  yield titleLine(redactor.session(session));
}

async function* page(store: Store, stored: StoredSession, redactor: Redactor): AsyncGenerator<string> {
  const session = redactor.session(required(stored.session, 'the session'));
  // Its grammars are large, and most processes never need them.
  const { htmlPage } = await import('@coppice/transcripts/html');
  for await (const piece of htmlPage(session, redactedHistory(store, stored, redactor), redactor.readBlob)) {
    yield piece;
    await letOthersRun();
  }
}

async function readBlob(store: Store, sessionId: string, sha256: string): Promise<Buffer> {
  const chunks: Uint8Array[] = [];
  for await (const { chunk } of getBlob(store, { sessionId, sha256 })) chunks.push(chunk);
  return Buffer.concat(chunks);
}

async function* inChunks(pieces: AsyncIterable<string>): AsyncGenerator<Buffer> {
  let held = '';
  function* release(): Generator<Buffer> {
    const bytes = Buffer.from(held);
    held = '';
    for (let start = 0; start < bytes.length; start += LIMITS.blobChunkBytes)
      yield bytes.subarray(start, start + LIMITS.blobChunkBytes);
  }
  for await (const piece of pieces) if ((held += piece).length >= LIMITS.blobChunkBytes / 2) yield* release();
  yield* release();
}
