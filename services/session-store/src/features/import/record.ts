import {
  CoppiceError,
  type NewSession,
  ProblemCode,
  required,
  type TranscriptSource,
} from '@coppice/protocol';
import type { Store } from '../../change/store';
import { readSession } from '../../rows/sessions';
import type { DraftTree } from './draft-tree';
import type { Linker } from './linker';
import type { Staging } from './staging';

/** One import, under way. */
export interface Import {
  readonly source: TranscriptSource;
  readonly wanted: NewSession;
  readonly earlier: EarlierImport | undefined;
  readonly staging: Staging;
  readonly tree: DraftTree;
  readonly linker: Linker;
}

export interface EarlierImport {
  readonly sessionId: string;
  /** The session's, when this import began. */
  readonly lastEntryId: number;
  /** What the last import set. Where the session's differ, its user has changed them since. */
  readonly leafId: number;
  readonly title: string;
}

/** A session stands in for an earlier import of its own export. */
export async function findExported(store: Store, profile: string, sessionId: string): Promise<EarlierImport> {
  const { stored } = await readSession(store, sessionId);
  const session = required(stored.session, 'the session');
  if (session.profile !== profile)
    throw new CoppiceError(ProblemCode.NOT_FOUND, `The profile "${profile}" has no session ${sessionId}.`);
  return { sessionId, lastEntryId: stored.lastEntryId, leafId: session.leafId, title: session.title };
}

export async function findEarlierImport(
  { sql }: Store,
  profile: string,
  source: TranscriptSource,
): Promise<EarlierImport | undefined> {
  const [row] = await sql<{ id: string; last_entry_id: number; leaf_id: number; title: Buffer }[]>`
    select id, last_entry_id, leaf_id, imports.title from imports join sessions on id = session_id
    where source_id = ${source.id} and format = ${source.format} and imports.profile = ${profile}`;
  return (
    row && {
      sessionId: row.id,
      lastEntryId: row.last_entry_id,
      leafId: row.leaf_id,
      title: row.title.toString(),
    }
  );
}
