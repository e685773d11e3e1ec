// Finds what a rewind would do to each file, from the store's trails and the host's files. It changes no file.
import { dirname, resolve } from 'node:path';
import { MAX_BUS_MESSAGE_BYTES } from '@coppice/bus';
import { accessFor } from '@coppice/execution';
import {
  type BlobRef,
  CoppiceError,
  EntryBody,
  FileChange,
  type FileTrail,
  type FileWrite,
  hasProblem,
  type PlanRewindResponse,
  ProblemCode,
  type ProjectScope,
  ReadRecordedFileResponse,
  required,
  RewindAction,
  RewindReply,
  type RewindRequest,
  RewoundFile,
  type Session,
} from '@coppice/protocol';
import {
  ALL_FILES,
  blobBatches,
  changesAnything,
  changesMode,
  extendTrails,
  nestsWith,
  totalBytes,
  versionAfter,
  versionBefore,
} from '@coppice/thread';
import { callScope, projectScope, type Runner, saveBlobs } from '../runner';
import { maskerForHost } from '../turn/masking';

const MAX_DIFF_BYTES = 400 * 1024;
/** What a report keeps free for each file, in case it turns out not to be writable. */
export const FAILURE_BYTES = 100;
export const FILES_AT_ONCE = 16;

interface Finding {
  readonly trail: FileTrail;
  readonly change: FileChange;
  /** Without the file's content. */
  readonly now: ReadRecordedFileResponse;
  /** The content, if the rewind replaces it and it isn't the version that the session left. */
  readonly saved: BlobRef | undefined;
  /** A folder or a symlink is in its way, which this rewind removes. */
  readonly isInTheWay: boolean;
  readonly report: RewoundFile;
}

export async function previewRewind(runner: Runner, request: RewindRequest): Promise<RewindReply> {
  return (await examineFiles(runner, { ...request, apply: false })).reply;
}

/** With `apply` it stores the files that would be replaced, and makes no diffs. */
export async function examineFiles(
  runner: Runner,
  request: RewindRequest,
  runId = '',
): Promise<{ reply: RewindReply; writes: FileWrite[] }> {
  const { trails, project, cwd, directories, plan } = await readPlan(runner, request, runId);
  const session = required(plan.session, 'the session');
  const findings = await findAll(runner, session, trails, project, request);

  const files = findings.map(({ report }) => report).sort((one, other) => (one.path < other.path ? -1 : 1));
  const holdsFile = (directory: string): boolean =>
    files.some(({ path }) => resolve(cwd, path).startsWith(`${directory}/`));
  const { count } =
    request.paths.length > 0 ? { count: 0 } : await runner.host.countCommits({ cwd, since: plan.since });
  const reply = {
    problem: undefined,
    files,
    directories: directories.filter(holdsFile),
    laterCommits: count,
  };
  const roomBytes =
    MAX_BUS_MESSAGE_BYTES - RewindReply.encode(reply).finish().length - files.length * FAILURE_BYTES;
  if (roomBytes < 0)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      'Too many files have changed since then. Go back in steps.',
    );
  if (!request.apply) {
    const masker = await maskerForHost(runner, await accessFor(runner, session));
    let leftBytes = Math.min(roomBytes, MAX_DIFF_BYTES);
    for (const finding of findings.filter(({ now, change }) => !now.failure && !change.unrecorded)) {
      const diff = masker.mask(await diffOf(runner, project, finding));
      leftBytes -= Buffer.byteLength(diff);
      if (leftBytes < 0) break;
      finding.report.diff = diff;
    }
    return { reply, writes: [] };
  }

  const made = new Set(trails.flatMap((trail) => foldersMadeFor(trail, cwd)));
  const writes: FileWrite[] = [];
  for (const finding of findings.filter(({ report }) => !report.leftAlone)) {
    const madeFolders = countMadeFolders(resolve(cwd, finding.report.path), made);
    writes.push({ change: changeToMake(finding), mode: finding.change.mode, madeFolders });
  }
  return { reply, writes };
}

/** The store knows which directories the session has had, and only the host knows which of them still exist. */
async function readPlan(
  runner: Runner,
  { sessionId, entryId, keepSummary, paths }: RewindRequest,
  runId: string,
): Promise<{
  plan: PlanRewindResponse;
  trails: FileTrail[];
  project: ProjectScope;
  cwd: string;
  directories: string[];
}> {
  const { store, host } = runner;
  const request = { sessionId, entryId, keepSummary, paths, runId };
  const plan = await store.planRewind(request);
  const session = required(plan.session, 'the session');
  const access = await accessFor(runner, session);
  const project = projectScope(runner, access, session);
  if (session.worktree) await host.openWorktree({ project });
  const { realPath: cwd } = await host.resolveDirectory({ path: session.cwd });
  const realDirectories = { [session.cwd]: cwd };
  for (const directory of plan.earlierDirectories) {
    const found = await host.resolveDirectory({ path: directory }).catch((error: unknown) => {
      if (!hasProblem(error, ProblemCode.DIRECTORY_MISSING, ProblemCode.FORBIDDEN)) throw error;
    });
    if (found) realDirectories[directory] = found.realPath;
  }
  const hasMoved = plan.earlierDirectories.length > 0;
  const { files } = hasMoved ? await store.planRewind({ ...request, realDirectories }) : plan;

  // A background command may have changed files since the last turn.
  const trails = new Map(files.map((trail) => [trail.change?.path ?? '', trail]));
  const { changes, blobs } = await host.findChanges({ scope: callScope(runner, access, session) });
  await saveBlobs(runner, session, blobs);
  extendTrails(
    trails,
    EntryBody.create({ kind: { $case: 'note', note: { fileChanges: changes } } }),
    (path) => {
      if (paths.length > 0 && !paths.includes(path)) return undefined;
      return hasMoved ? resolve(cwd, path) : path;
    },
  );
  return {
    plan,
    trails: [...trails.values()],
    project,
    cwd,
    directories: [...new Set(Object.values(realDirectories))],
  };
}

/** A rewind can span any number of calls, so only a batch of its files is in memory at a time. */
async function findAll(
  runner: Runner,
  session: Session,
  trails: readonly FileTrail[],
  { cwd }: ProjectScope,
  { apply, force }: RewindRequest,
): Promise<Finding[]> {
  const read = async (trail: FileTrail): Promise<Omit<Finding, 'report'>> => {
    const change = required(trail.change, "the trail's change");
    // The store has the version that the session left.
    const contentUnlessVersion = apply && !change.unrecorded ? versionAfter(change) : undefined;
    const now = await runner.host.readRecordedFile({ cwd, path: change.path, contentUnlessVersion });
    const found = { trail, change, now, saved: undefined, isInTheWay: false };
    if (!now.file) return found;
    const isReplaced = reportOn(found, force)?.leftAlone === '';
    const [saved] = isReplaced ? await saveBlobs(runner, session, [now.file.content]) : [];
    return { ...found, saved, now: { ...now, file: { ...now.file, content: Buffer.alloc(0) } } };
  };
  const found: Omit<Finding, 'report'>[] = [];
  for (const batch of blobBatches(trails, ({ change }) => bytesOf(change), FILES_AT_ONCE))
    found.push(...(await Promise.all(batch.map(read))));

  const judged = (each: Omit<Finding, 'report'>): Finding[] => {
    const report = reportOn(each, force);
    return report ? [{ ...each, report }] : [];
  };
  const deleted = found
    .flatMap(judged)
    .flatMap(({ report }) => (report.action === RewindAction.DELETE && !report.leftAlone ? report.path : []));
  const nestsWithDeleted = nestsWith(deleted);
  return found.flatMap((each) => {
    const { name, failure, isEmptyFolder } = each.now;
    // No record has an empty folder, so one may be left where the session had deleted a file.
    const isInTheWay = (failure !== '' && nestsWithDeleted(name)) || (isEmptyFolder && !each.change.after);
    return judged(
      isInTheWay ? { ...each, isInTheWay, now: ReadRecordedFileResponse.create({ name }) } : each,
    );
  });
}

export function bytesOf(change: FileChange | undefined): number {
  return totalBytes([change?.before, change?.after]);
}

/** Undefined for a file that already is as it was. */
function reportOn({ trail, change, now }: Omit<Finding, 'report'>, force: boolean): RewoundFile | undefined {
  const action = change.before || change.unrecorded ? RewindAction.RESTORE : RewindAction.DELETE;
  const report = RewoundFile.create({ path: now.name, action });
  if (change.unrecorded) {
    const what = change.path === ALL_FILES ? "What commands changed wasn't" : "Its change wasn't";
    return { ...report, leftAlone: `${what} recorded: ${change.unrecorded}.` };
  }
  const isUntouched = !now.failure && trail.expected.includes(now.version);
  // The session's own changes have cancelled out, so whatever differs is someone else's alone.
  if (!isUntouched && !changesAnything(change)) return undefined;
  if (now.failure) return { ...report, conflict: true, leftAlone: now.failure };
  if (now.version === versionBefore(change) && !restoresMode(change, now)) return undefined;

  if (now.version === '') report.action = RewindAction.CREATE;
  const isSomeoneElses = change.editedBetween || !isUntouched;
  report.conflict = isSomeoneElses || change.doubt !== '';
  if (!report.conflict || force) return report;
  const leftAlone = isSomeoneElses
    ? `Someone else has ${now.version || isUntouched ? 'changed' : 'deleted'} it since.`
    : `It changed ${change.doubt}, so someone else may have done that.`;
  return { ...report, leftAlone };
}

/** A mode that someone else has given the file since is theirs, and stays. */
function restoresMode(change: FileChange, now: ReadRecordedFileResponse): boolean {
  return changesMode(change) && now.mode === change.afterMode;
}

function changeToMake({ change, now, saved, trail, report }: Finding): FileChange {
  const before = saved ?? (now.version === '' ? undefined : change.after);
  const beforeIsLink = now.file?.isLink ?? (before !== undefined && change.afterIsLink);
  const isNewFile = before === undefined || beforeIsLink;
  const isReplaced = isNewFile || (report.conflict && now.mode !== change.mode);
  const setsMode = change.before && !change.beforeIsLink && (isReplaced || restoresMode(change, now));
  return FileChange.create({
    ...{ path: now.name, before, beforeIsLink, mode: now.mode, newFolders: now.missingFolders },
    ...{
      after: change.before,
      afterIsLink: change.beforeIsLink,
      afterMode: setsMode ? change.mode : undefined,
    },
    mayHoldSecret: change.mayHoldSecret || (before !== undefined && !trail.expected.includes(now.version)),
  });
}

async function diffOf(
  { store, host }: Runner,
  project: ProjectScope,
  { change, isInTheWay }: Finding,
): Promise<string> {
  const [wanted] = change.before ? (await store.readBlobs({ blobs: [change.before] })).blobs : [];
  return (await host.diffRecordedFile({ project, path: change.path, wanted, isInTheWay })).diff;
}

function foldersMadeFor({ change }: FileTrail, cwd: string): string[] {
  const { path, newFolders } = required(change, "the trail's change");
  const folders: string[] = [];
  for (let at = dirname(resolve(cwd, path)); folders.length < newFolders && at !== '/'; at = dirname(at))
    folders.push(at);
  return folders;
}

/** Counts the folders above a path that the session made, for whichever file. A deletion may leave them empty. */
function countMadeFolders(path: string, made: ReadonlySet<string>): number {
  return made.has(dirname(path)) ? 1 + countMadeFolders(dirname(path), made) : 0;
}
