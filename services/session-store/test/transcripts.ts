import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ExportFormat } from '@coppice/protocol';
import { makeTempDir } from '@coppice/testing';
import { openTranscript, readTranscript, Warnings } from '@coppice/transcripts/read';
import { NEW_SESSION } from './test-store';

async function* streamOf(...messages) {
  yield* messages;
}

export async function upload(store, bytes, profile = 'default') {
  return (await store.blobs.putBlob(streamOf({ profile, chunk: bytes }))).blob;
}

export async function joined(responses) {
  const chunks = [];
  for await (const { chunk } of responses) chunks.push(chunk);
  return Buffer.concat(chunks);
}

export async function exported(store, sessionId, format: ExportFormat = ExportFormat.JSONL) {
  return String(await joined(store.exports.exportSession({ sessionId, format })));
}

export function records(text) {
  return text
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
}

/** A session with these entries, each a child of the one before unless it says otherwise. */
export async function sessionOf(store, entries, wanted = {}) {
  const imported = entries.map(({ kind, ...rest }, index) => ({
    aliases: [`${index + 1}`],
    recordCount: index + 1,
    body: { kind },
    ...rest,
  }));
  const first = { source: { format: 'test', id: randomUUID() }, session: { ...NEW_SESSION, ...wanted } };
  return (await store.imports.importSession(streamOf({ ...first, entries: imported, end: {} }))).session.id;
}

export function saved(text) {
  const path = join(makeTempDir(), 'session.jsonl');
  writeFileSync(path, text);
  return path;
}

/** By default into a profile of its own, which may use no blob that it wasn't sent. */
export async function importFile(store, path, profile: string = randomUUID(), own = false) {
  const [transcript, warnings] = [await openTranscript(path), new Warnings()];
  async function* requests() {
    yield { source: { ...transcript, own }, session: { ...NEW_SESSION, profile, cwd: transcript.cwd } };
    yield* readTranscript(transcript, { saveBlob: (bytes) => upload(store, bytes, profile), warnings });
  }
  const response = await store.imports.importSession(requests());
  const { session, addedEntries, leafKept } = response;
  return { session, addedEntries, leafKept, warnings: [...warnings.first, ...response.warnings] };
}

export const prompt = (text, attachments = []) => ({
  $case: 'userMessage',
  userMessage: { text, attachments },
});
