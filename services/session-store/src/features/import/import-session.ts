import {
  checkProfileAccess,
  CoppiceError,
  type ImportedEntry,
  type ImportSessionRequest,
  type ImportSessionResponse,
  ProblemCode,
  required,
  SessionKind,
} from '@coppice/protocol';
import { blobsOfEntry } from '@coppice/thread';
import type { Store } from '../../change/store';
import { deleteEntries, insertEntries } from '../../rows/entries';
import { DraftTree } from './draft-tree';
import { Linker } from './linker';
import { publish } from './publish';
import { findEarlierImport, findExported, type Import } from './record';
import { Staging } from './staging';

/** Stages each message in a transaction of its own, so that other work goes on between them. */
export async function importSession(
  store: Store,
  requests: AsyncIterable<ImportSessionRequest>,
): Promise<ImportSessionResponse> {
  let work: Import | undefined;
  for await (const request of requests) {
    work ??= await begin(store, request);
    if (request.entries.length > 0) await stage(work, request.entries);
    if (request.end) return publish(store, work, request.end);
  }
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    'The import ended without its `end`, so nothing was kept.',
  );
}

async function begin(store: Store, request: ImportSessionRequest): Promise<Import> {
  const { id, ...named } = required(request.source, 'source');
  const source = { ...named, id: id.toLowerCase() };
  const wanted = required(request.session, 'session');
  checkProfileAccess(store.caller, wanted.profile);
  const earlier = await (source.own
    ? findExported(store, wanted.profile, source.id)
    : findEarlierImport(store, wanted.profile, source));
  const staging = new Staging(store.sql, wanted, source.spawned ? SessionKind.SPAWNED : SessionKind.CHAT);
  const firstId = (earlier?.lastEntryId ?? 0) + 1;
  const tree = new DraftTree(store.sql, earlier?.sessionId ?? staging.id, staging.id, firstId, source.own);
  return { source, wanted, earlier, staging, tree, linker: new Linker(tree) };
}

async function stage(work: Import, entries: readonly ImportedEntry[]): Promise<void> {
  const { staging, tree, linker } = work;
  const { sql } = tree;
  const { added, replaced, aliases } = await linker.link(entries);
  if (aliases.size === 0) return;
  await checkUploads(work, [...added, ...replaced.values()]);
  await staging.write([
    ...insertEntries(sql, staging.id, added),
    ...[...replaced.keys()].flatMap((id) => deleteEntries(sql, staging.id, id, id)),
    ...(replaced.size > 0 ? insertEntries(sql, staging.id, [...replaced.values()]) : []),
    tree.saveAliases(aliases),
  ]);
}

async function checkUploads(
  { tree, wanted }: Import,
  entries: readonly Pick<ImportedEntry, 'body'>[],
): Promise<void> {
  const hashes = entries.flatMap(({ body }) => (body ? blobsOfEntry(body) : []));
  if (hashes.length === 0) return;
  const [missing] = await tree.sql<{ hash: string }[]>`
    select hash from unnest(${hashes}::text[]) as hash
    where not exists (select from blob_uploads where sha256 = hash and profile = ${wanted.profile})`;
  if (!missing) return;
  const message = `The blob ${missing.hash} isn't one that this profile uploaded. Send it with PutBlob first.`;
  throw new CoppiceError(ProblemCode.NOT_FOUND, message);
}
