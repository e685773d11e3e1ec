// Keeps `Session.change_size` true, so that a list of sessions needn't read their histories.
import { isDeepStrictEqual } from 'node:util';
import { ChangeSize, type FileChange, MeasuredChanges } from '@coppice/protocol';
import {
  ALL_FILES,
  blobBatches,
  changesAnything,
  extendChanges,
  standingChanges,
  totalBytes,
} from '@coppice/thread';
import { changedFiles, countLines, versionsToRead } from '@coppice/tools';
import type { SessionChange } from '../change/session-change';
import { readBlobs } from '../rows/blobs';
import { readChanges } from '../rows/file-trails';

/** The end of a run waits for this. After so long, the rest of the lines are counted in a quicker, rougher way. */
const EXACT_COUNT_MS = 1000;

/** For the end of a run that has changed files. It reads only the files whose changes are new. */
export async function measureChanges(change: SessionChange): Promise<void> {
  const { sql, session, stored } = change;
  const startEntryId = session.worktree?.startEntryId ?? 0;
  const [row] = await sql<
    { record: Uint8Array }[]
  >`select record from measured_changes where session_id = ${session.id}`;
  const saved = row && MeasuredChanges.decode(row.record);
  const known =
    saved?.startEntryId === startEntryId ? saved : MeasuredChanges.create({ lastEntryId: startEntryId });
  const measured = new Map(known.files.map((file) => [file.changes[0]?.path ?? '', file]));

  const files = new Map<string, readonly FileChange[]>(
    [...measured].map(([path, { changes }]) => [path, changes]),
  );
  await readChanges(sql, session.id, { afterId: known.lastEntryId }, files);
  for (const { body } of change.entries) if (body) extendChanges(files, body);
  files.delete(ALL_FILES);

  const exactUntilMs = performance.now() + EXACT_COUNT_MS;
  const outdated = [...files].filter(([path, changes]) => changes !== measured.get(path)?.changes);
  for (const batch of blobBatches(outdated, ([, changes]) => totalBytes(versionsToRead(changes)))) {
    const read = await readBlobs(
      sql,
      batch.flatMap(([, changes]) => versionsToRead(changes)),
    );
    for (const [path, changes] of batch) {
      const size = {
        files: 1,
        ...countLines(standingChanges(changes), read, performance.now() < exactUntilMs),
      };
      if (changes.some(changesAnything)) measured.set(path, { changes: [...changes], size });
      else measured.delete(path);
    }
  }

  const changeSize = ChangeSize.create();
  for (const { path, oldPath } of changedFiles([...measured.values()].map(({ changes }) => changes))) {
    const size = oldPath ? undefined : measured.get(path)?.size;
    changeSize.files += 1;
    changeSize.linesAdded += size?.linesAdded ?? 0;
    changeSize.linesRemoved += size?.linesRemoved ?? 0;
  }
  const record = MeasuredChanges.encode({
    startEntryId,
    lastEntryId: stored.lastEntryId,
    files: [...measured.values()],
  });
  change.write(sql`
    insert into measured_changes (session_id, record) values (${session.id}, ${record.finish()})
    on conflict (session_id) do update set record = excluded.record`);
  const worktree = session.worktree && { ...session.worktree, landed: false };
  if (!isDeepStrictEqual([changeSize, worktree], [session.changeSize, session.worktree]))
    change.updateSession({ changeSize, worktree });
}
