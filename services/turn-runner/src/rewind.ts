import { dirname, resolve } from 'node:path';
import { MAX_BUS_MESSAGE_BYTES } from '@coppice/bus';
import { accessFor, type Execution } from '@coppice/execution';
import {
  CoppiceError,
  describeError,
  FileChange,
  type FileOutcome,
  type FileTrail,
  type FileWrite,
  hasProblem,
  Note,
  ProblemCode,
  type ProjectScope,
  required,
  RewindAction,
  RewindReply,
  type RewindRequest,
  type RewindWork,
  RewoundFile,
  type Session,
  toProblem,
} from '@coppice/protocol';
import { retryWhileUnavailable } from '@coppice/runtime';
import { fileOutcomeOf, versionOf } from '@coppice/thread';
import { projectScope, readWholeBlob, type Runner, saveBlob } from './runner';
import { maskerForHost } from './turn/masking';

const MAX_DIFF_BYTES = 400 * 1024;
/** What a report keeps free for each file, in case it turns out not to be writable. */
const FAILURE_BYTES = 100;

interface Finding {
  readonly report: RewoundFile;
  /** Set if the file is to be written. What it holds now has been stored. */
  readonly write?: Omit<FileWrite, 'madeFolders'>;
}

export function previewRewind(runner: Runner, request: RewindRequest): Promise<RewindReply> {
  return examineFiles(runner, { ...request, apply: false }).then(
    ({ reply }) => reply,
    (error: unknown) => RewindReply.create({ problem: toProblem(error) }),
  );
}

/** Finds what a rewind would do, and changes no file. With `apply` it stores those that would be replaced. */
async function examineFiles(
  runner: Runner,
  request: RewindRequest,
  runId = '',
): Promise<{ reply: RewindReply; writes: FileWrite[] }> {
  const { session, trails, cwd, directories } = await readPlan(runner, request, runId);
  const access = await accessFor(runner, session);
  const project = projectScope(runner, access, session.cwd);
  const masker = await maskerForHost(runner, access);
  const files: RewoundFile[] = [];
  const writes: FileWrite[] = [];
  const made = new Set(trails.flatMap((trail) => foldersMadeFor(trail, cwd)));
  let diffBytes = 0;
  for (const trail of trails) {
    const { report, write } = (await examineFile(runner, session, trail, request, project)) ?? {};
    if (!report) continue;
    report.diff = masker.mask(report.diff);
    if (diffBytes + Buffer.byteLength(report.diff) > MAX_DIFF_BYTES) report.diff = '';
    diffBytes += Buffer.byteLength(report.diff);
    files.push(report);
    if (write) writes.push({ ...write, madeFolders: countMadeFolders(resolve(cwd, report.path), made) });
  }
  files.sort((one, other) => (one.path < other.path ? -1 : 1));
  const holdsFile = (directory: string): boolean =>
    files.some(({ path }) => resolve(cwd, path).startsWith(`${directory}/`));
  const reply = { problem: undefined, files, directories: directories.filter(holdsFile) };
  if (RewindReply.encode(reply).finish().length + files.length * FAILURE_BYTES > MAX_BUS_MESSAGE_BYTES)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      'Too many files have changed since then. Go back in steps.',
    );
  return { reply, writes };
}

function foldersMadeFor({ change }: FileTrail, cwd: string): string[] {
  const { path, newFolders } = required(change, "the trail's change");
  const folders: string[] = [];
  for (let at = dirname(resolve(cwd, path)); folders.length < newFolders && at !== '/'; at = dirname(at))
    folders.push(at);
  return folders;
}

/** A folder was made for one file, and may be emptied by the deletion of another. */
function countMadeFolders(path: string, made: ReadonlySet<string>): number {
  return made.has(dirname(path)) ? 1 + countMadeFolders(dirname(path), made) : 0;
}

/** The store knows which directories the session has had, and only the host knows which of them still exist. */
async function readPlan(
  { store, host }: Runner,
  { sessionId, entryId, keepSummary }: RewindRequest,
  runId: string,
): Promise<{ session: Session; trails: FileTrail[]; cwd: string; directories: string[] }> {
  const request = { sessionId, entryId, keepSummary, runId };
  const plan = await store.planRewind(request);
  const session = required(plan.session, 'the session');
  const { realPath: cwd } = await host.resolveDirectory({ path: session.cwd });
  const realDirectories = { [session.cwd]: cwd };
  for (const directory of plan.earlierDirectories) {
    const found = await host.resolveDirectory({ path: directory }).catch((error: unknown) => {
      if (!hasProblem(error, ProblemCode.DIRECTORY_MISSING)) throw error;
    });
    if (found) realDirectories[directory] = found.realPath;
  }
  const hasMoved = plan.earlierDirectories.length > 0;
  const { files } = hasMoved ? await store.planRewind({ ...request, realDirectories }) : plan;
  return { session, trails: files, cwd, directories: [...new Set(Object.values(realDirectories))] };
}

/** Undefined for a file that already is as it was. */
async function examineFile(
  runner: Runner,
  session: Session,
  trail: FileTrail,
  { apply, force }: RewindRequest,
  project: ProjectScope,
): Promise<Finding | undefined> {
  const {
    path,
    before: target,
    after: latest,
    mode,
    editedBetween,
    mayHoldSecret,
  } = required(trail.change, "the trail's change");
  const contentUnlessVersion = apply ? versionOf(target) : undefined;
  const now = await runner.host.readRecordedFile({ cwd: session.cwd, path, contentUnlessVersion });
  const report = RewoundFile.create({
    path: now.name,
    action: target ? RewindAction.RESTORE : RewindAction.DELETE,
  });

  if (now.failure) return { report: { ...report, conflict: true, leftAlone: now.failure } };
  if (now.version === versionOf(target)) return undefined;
  const isUntouched = trail.expected.includes(now.version);
  // The session's own changes have cancelled out, so whatever differs is someone else's alone.
  if (!isUntouched && versionOf(latest) === versionOf(target)) return undefined;

  if (now.version === '') report.action = RewindAction.CREATE;
  if (!apply) {
    const wanted = target && (await readWholeBlob(runner, session, target));
    report.diff = (await runner.host.diffRecordedFile({ project, path, wanted })).diff;
  }
  report.conflict = editedBetween || !isUntouched;
  if (report.conflict && !force)
    report.leftAlone = `Someone else has ${now.version || isUntouched ? 'changed' : 'deleted'} it since.`;
  if (!apply || report.leftAlone) return { report };

  const before = now.file && (await saveBlob(runner, session, [now.file.content]));
  const change = FileChange.create({
    path: now.name,
    before,
    after: target,
    mode: now.file?.mode,
    newFolders: now.missingFolders,
    mayHoldSecret: mayHoldSecret || (before !== undefined && !isUntouched),
  });
  return { report, write: { change, mode } };
}

/**
 * A rewind has two moves. The first stores what each file holds and records the rewind; the second writes the files.
 * A runner that takes over repeats the move that was cut off, so there is one entry, and its undo covers every file.
 */
export function beginRewind(runner: Runner, execution: Execution): Promise<() => Promise<void>> {
  return Promise.resolve(() =>
    execution.rewindWork ? writeFiles(runner, execution, execution.rewindWork) : record(runner, execution),
  );
}

async function record(runner: Runner, execution: Execution): Promise<void> {
  const { session, run, interruptions } = execution;
  const { entryId, force, keepSummary } = required(run.rewind, "the run's rewind");
  const request = { sessionId: session.id, entryId, force, keepSummary, apply: true };
  const { reply, writes } = await retryWhileUnavailable(
    () => examineFiles(runner, request, run.id),
    interruptions.storeSignal,
  );
  const files = reply.files.map(fileOutcomeOf);
  await execution.commit([], { $case: 'recordRewind', recordRewind: { writes, files } });
}

async function writeFiles(runner: Runner, execution: Execution, work: RewindWork): Promise<void> {
  const failures = new Map<string, string>();
  for (const [index, write] of work.writes.entries()) {
    execution.interruptions.storeSignal.throwIfAborted();
    const failure = await writeFile(runner, execution, write, `${execution.run.id}-${index}`);
    if (failure) failures.set(write.change?.path ?? '', failure.slice(0, FAILURE_BYTES).toWellFormed());
  }
  const files = work.files.map((file) => ({ ...file, leftAlone: failures.get(file.path) ?? file.leftAlone }));
  const failed = files.filter(({ path }) => failures.has(path));
  await execution.commit(failed.length > 0 ? [{ $case: 'note', note: failureNote(failed) }] : [], {
    $case: 'finishRewind',
    finishRewind: { writes: [], files },
  });
}

/** Returns why the file wasn't written, or nothing. */
async function writeFile(
  runner: Runner,
  execution: Execution,
  { change, mode, madeFolders }: FileWrite,
  writeId: string,
): Promise<string> {
  const { session, interruptions } = execution;
  const { path, before, after } = required(change, 'the change');
  try {
    const content =
      after &&
      (await retryWhileUnavailable(() => readWholeBlob(runner, session, after), interruptions.storeSignal));
    const request = {
      cwd: session.cwd,
      path,
      expectedVersion: before?.sha256,
      wanted: content && { content, mode },
      writeId,
      madeFolders,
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
