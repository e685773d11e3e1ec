import type { SessionView } from '@coppice/client/browser';
import type { ChangedTurn, FileDiff } from '@coppice/protocol';
import { fileChangesOf } from '@coppice/thread';
import type { QueryKey } from '@tanstack/react-query';
import { useEffect } from 'react';
import { handleOf } from '../gateway/link';
import { useRead } from '../gateway/requests';

const FILES_PER_REQUEST = 1000;

/** The changes of a whole session, or of one turn. */
export interface ChangeScope {
  readonly sessionId: string;
  /** 0 for the whole session. */
  readonly turnEntryId: number;
  /** Differs whenever the changes may. */
  readonly revision: string;
}

export interface ChangeList {
  /** Without diffs. */
  readonly files: readonly FileDiff[];
  readonly startEntryId: number;
}

interface LiveRead<Result> {
  readonly data: Result | undefined;
  readonly error: unknown;
}

export function revisionOf({ session, thread, rewinds }: SessionView): string {
  const lastChange = thread.findLast(({ body }) => body && fileChangesOf(body).length > 0);
  return [lastChange?.id, rewinds.at(-1)?.entryId, session.activeRun?.id].join();
}

export function useChangeList({ sessionId, turnEntryId, revision }: ChangeScope): LiveRead<ChangeList> {
  return useLiveRead(['changes', sessionId, turnEntryId], revision, async (signal) => {
    const list = handleOf(sessionId).changes.files({ turnEntryId, stat: true });
    const files: FileDiff[] = [];
    let startEntryId = 0;
    for await (const page of list.pages({ limit: FILES_PER_REQUEST }, signal)) {
      files.push(...page.files);
      startEntryId = page.startEntryId;
    }
    return { files, startEntryId };
  });
}

export function useDiffs(scope: ChangeScope, paths: string[]): LiveRead<FileDiff[]> {
  const { sessionId, turnEntryId, revision } = scope;
  return useLiveRead(
    ['diffs', sessionId, turnEntryId, paths],
    revision,
    (signal) => handleOf(sessionId).changes.files({ turnEntryId, paths }).all(signal),
    { keepsEarlier: true },
  );
}

export function useChangedTurns({ sessionId, revision }: ChangeScope): LiveRead<ChangedTurn[]> {
  return useLiveRead(['turns', sessionId], revision, (signal) => handleOf(sessionId).changes.turns(signal));
}

/** A read that is under way is finished first, so a session that never stops changing still shows something. */
function useLiveRead<Result>(
  key: QueryKey,
  revision: string,
  read: (signal: AbortSignal) => Promise<Result>,
  { keepsEarlier = false } = {},
): LiveRead<Result> {
  const { data, isFetching, refetch } = useRead<{ revision: string; result?: Result; error?: unknown }>(
    key,
    (signal) =>
      read(signal).then(
        (result) => ({ revision, result }),
        (error: unknown) => ({ revision, error }),
      ),
    { gcTime: 0, placeholderData: (earlier) => (keepsEarlier ? earlier : undefined) },
  );
  const isBehind = data !== undefined && data.revision !== revision && !isFetching;
  useEffect(() => void (isBehind && refetch()), [isBehind, data, refetch]);
  return { data: data?.result, error: data?.error };
}
