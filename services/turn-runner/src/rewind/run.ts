// A rewind has two moves. The first stores what each file holds and records the rewind; the second writes the files.
// A runner that takes over repeats the move that was cut off, so there is one entry, and its undo covers every file.
import { type Execution, PROCEED } from '@coppice/execution';
import {
  describeError,
  type FileOutcome,
  type FileWrite,
  hasProblem,
  Note,
  ProblemCode,
  required,
  type RewindWork,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { blobBatches, changesMode, fileOutcomeOf, versionBefore } from '@coppice/thread';
import type { Runner } from '../runner';
import { findChanges, jobChangesNote } from '../turn/files';
import { bytesOf, examineFiles, FAILURE_BYTES, FILES_AT_ONCE } from './examine';

export function beginRewind(runner: Runner, execution: Execution): Promise<() => Promise<void>> {
  return Promise.resolve(() =>
    execution.rewindWork ? writeFiles(runner, execution, execution.rewindWork) : record(runner, execution),
  );
}

async function record(runner: Runner, execution: Execution): Promise<void> {
  const { session, run, interruptions } = execution;
  const { entryId, force, keepSummary, paths } = required(run.rewind, "the run's rewind");
  // A note would move the leaf off the summary. Those changes then wait for the next call.
  const ofJobs = keepSummary ? [] : await findChanges(runner, execution, { take: true });
  if (ofJobs.length > 0) await execution.commit([{ $case: 'note', note: jobChangesNote(ofJobs) }], PROCEED);
  if (!execution.holdsRun) return;
  const request = { sessionId: session.id, entryId, force, keepSummary, paths, apply: true };
  const { reply, writes } = await retryWhileUnavailable(
    () => examineFiles(runner, request, run.id),
    interruptions.storeSignal,
  );
  const work = { writes, files: reply.files.map(fileOutcomeOf), laterCommits: reply.laterCommits };
  await execution.commit([], { $case: 'recordRewind', recordRewind: work });
}

async function writeFiles(runner: Runner, execution: Execution, work: RewindWork): Promise<void> {
  const failures = new Map<string, string>();
  const write = async ([index, each]: [number, FileWrite]): Promise<void> => {
    execution.interruptions.storeSignal.throwIfAborted();
    const failure = await writeFile(runner, execution, each, `${execution.run.id}-${index}`);
    if (failure) failures.set(each.change?.path ?? '', failure.slice(0, FAILURE_BYTES).toWellFormed());
  };
  // Deletions come first, so that a file and a folder can trade places.
  const writes = [...work.writes.entries()];
  for (const deletion of writes.filter(([, { change }]) => !change?.after)) await write(deletion);
  const others = writes.filter(([, { change }]) => change?.after);
  for (const batch of blobBatches(others, ([, { change }]) => bytesOf(change), FILES_AT_ONCE))
    await Promise.all(batch.map(write));

  const files = work.files.map((file) => ({ ...file, leftAlone: failures.get(file.path) ?? file.leftAlone }));
  const failed = files.filter(({ path }) => failures.has(path));
  await execution.commit(failed.length > 0 ? [{ $case: 'note', note: failureNote(failed) }] : [], {
    $case: 'finishRewind',
    finishRewind: { ...work, writes: [], files },
  });
}

/** Returns why the file wasn't written, or nothing. */
async function writeFile(
  runner: Runner,
  { session, interruptions }: Execution,
  write: FileWrite,
  writeId: string,
): Promise<string> {
  const change = required(write.change, 'the change');
  const { path, after, afterIsLink: isLink, afterMode: mode = write.mode } = change;
  try {
    const [content] = after
      ? (
          await retryWhileUnavailable(
            () => runner.store.readBlobs({ blobs: [after] }),
            interruptions.storeSignal,
          )
        ).blobs
      : [];
    const request = {
      ...{ cwd: session.cwd, path, writeId, madeFolders: write.madeFolders },
      expectedVersion: versionBefore(change),
      wanted: content && { content, mode, isLink },
      setsMode: changesMode(change),
    };
    return (await runner.host.replaceRecordedFile(request, { signal: interruptions.leaveSignal })).failure;
  } catch (error) {
    // The rest is written when the host is back, or by the next runner.
    if (hasProblem(error, ProblemCode.HOST_OFFLINE) || interruptions.isInterruption(error)) throw error;
    return describeError(error);
  }
}

/** The rewind's entry lists these files, so the thread must say that they weren't written after all. */
function failureNote(files: readonly FileOutcome[]): Note {
  const lines = files.map(({ path, leftAlone }) => `${path}: ${leftAlone}`);
  return Note.create({ source: 'rewind', text: ["These files couldn't be put back:", ...lines].join('\n') });
}
