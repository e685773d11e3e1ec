// Records what calls and background commands do to files, by comparing the folder before and after. It also decides
// whose change each one is.
import { lstat } from 'node:fs/promises';
import { basename, dirname, resolve } from 'node:path';
import type { Environment } from '@coppice/profile';
import { describeError, FileChange, type ToolResult } from '@coppice/protocol';
import { unlessAborted } from '@coppice/runtime';
import { ALL_FILES, versionAfter } from '@coppice/thread';
import { isWithin, type Masker } from '@coppice/tools';
import { LRUCache } from 'lru-cache';
import { showPath } from '../files/place';
import { versionOfFile } from '../files/restore-file';
import { type SaveVersion, storeChange } from '../files/store-change';
import type { JobTable } from '../process/job-table';
import type { CallIo, Recording } from '../toolbox-contract';
import type { ChangeIndex, Snapshot } from './change-index';
import { compareSnapshots, type FoundChange } from './compare-snapshots';
import { IndexCache, type IndexPlace } from './index-cache';
import { hasLostRepository, TooLargeError } from './indexed-folder';

const DOUBTS = {
  long: 'during a long command',
  shared: 'beside another session',
  job: 'while a background command ran',
  lost: 'around the time that Coppice was cut off',
};
const LOST_REPOSITORY = "the project's .git, which had the earlier versions, was deleted";
const MAX_REMEMBERED = 1000;
/** A folder that was too large is looked at again after this long. */
const RETRY_MS = 60 * 60 * 1000;

/** The session whose changes are wanted. */
export interface ChangeScope extends Recording, IndexPlace {
  readonly sessionId: string;
  /** An agent and the session that spawned it have their background commands in common. */
  readonly rootSessionId: string;
  readonly masker: Masker;
  whyUnrecorded(path: string): string;
}

export interface RecordedCall extends ChangeScope {
  /** It reports its own changes, as `write` and `edit` do, or it can make none. */
  readonly isSelfReporting: boolean;
  /** The same for each try of a command that runs again. Its changes count from the first. */
  readonly repeatKey: string | undefined;
  /** Where the sandbox lets it write. Undefined outside the sandbox. */
  readonly writable: readonly string[] | undefined;
  /** The files and folders that its command names. */
  namedPaths(): Promise<string[]>;
}

/** A stretch of time, from a snapshot until now, whose changes a session will record. */
interface Span {
  readonly index: ChangeIndex;
  readonly snapshot: Snapshot;
  readonly sinceMs: number;
  /** See Comparison. */
  readonly isFromWatch: boolean;
  /** The versions that other calls, rewinds and landings have written meanwhile, by absolute path. */
  readonly othersWrites: Map<string, string>;
  /** Another session has run a command in the folder meanwhile. */
  isShared: boolean;
}

export class ChangeRecorder {
  readonly #indexes: IndexCache;
  readonly #jobs: JobTable;
  readonly #callSpans = new Set<Span>();
  /** From the end of a session's call to the start of its next, if it has a background command. */
  readonly #jobSpans = new LRUCache<string, Span>({ max: MAX_REMEMBERED });
  /** Their snapshots are being taken. */
  readonly #startingSpans = new Set<Pick<Span, 'othersWrites'>>();
  readonly #pendingWrites = new Set<ReadonlyMap<string, string>>();
  /** By directory: why its changes aren't recorded. */
  readonly #refusals = new LRUCache<string, TooLargeError>({ max: MAX_REMEMBERED, ttl: RETRY_MS });
  readonly #warnedSessions = new LRUCache<string, true>({ max: MAX_REMEMBERED });
  /** By session: the mark of its latest call, which is of no more use once the next begins. */
  readonly #marks = new LRUCache<string, { index: ChangeIndex; name: string }>({
    max: MAX_REMEMBERED,
    dispose: ({ index, name }) => void index.unmark(name).catch(() => undefined),
  });
  readonly #warming = new Set<Promise<unknown>>();

  constructor(hostEnv: Environment, jobs: JobTable) {
    this.#indexes = new IndexCache(hostEnv);
    this.#jobs = jobs;
  }

  /** Begins to build a directory's index, so that the first command needn't wait for all of that. */
  warm(scope: IndexPlace): void {
    if (!this.#indexes.has(scope)) this.#inBackground(this.#beginSpan(scope, undefined));
  }

  async close(): Promise<void> {
    this.#indexes.close();
    await Promise.all(this.#warming);
  }

  hasCallIn(folder: string): boolean {
    return [...this.#callSpans].some(({ index }) => isWithin(folder, index.folder.root));
  }

  /** Runs a call, and adds to its result what it changed, and what the session's background commands had before it. */
  async record(
    call: RecordedCall,
    io: CallIo,
    run: (io: CallIo) => Promise<ToolResult>,
  ): Promise<ToolResult> {
    const work = (): Promise<ToolResult> => this.#announcingWrites(call.cwd, io, run);
    if (call.isSelfReporting && !this.#jobSpans.has(jobKey(call)))
      return work().finally(() => this.#inBackground(this.#catchUp(call)));
    const beginning = this.#beginCall(call, io);
    let span: Span;
    try {
      // A first scan can take long. After a stop, the call ends without having begun.
      span = await unlessAborted(beginning, io.signal);
    } catch (error) {
      beginning.then((late) => this.#callSpans.delete(late)).catch(() => undefined);
      if (io.signal.aborted) return work();
      return this.#withoutChanges(call, io, await work(), error);
    }

    const startedAtMs = Date.now();
    const result = await work().catch((error: unknown) => {
      this.#callSpans.delete(span);
      throw error;
    });
    const isLong = Date.now() - startedAtMs > call.longCommandMs;
    try {
      const save: SaveVersion = (content) => io.saveBlob([content]);
      const earlier = await this.#jobChanges(call, save, span.snapshot);
      const found = await this.#endCall(call, span);
      let named: string[] | undefined;
      const doubtOf = async (path: string): Promise<string> => {
        if (call.isSelfReporting) return DOUBTS.job;
        if (span.othersWrites.has(path)) return DOUBTS.shared;
        if (!span.isShared && !isLong) return '';
        named ??= await call.namedPaths();
        if (await isNamedAndEarly(call, named, path, startedAtMs)) return '';
        return span.isShared ? DOUBTS.shared : DOUBTS.long;
      };
      const own = await store(call, save, found, doubtOf);
      this.#tellSpans(
        writesOf(
          call.cwd,
          own.filter(({ doubt }) => !doubt),
        ),
      );
      return { ...result, fileChanges: [...earlier, ...result.fileChanges, ...own] };
    } catch (error) {
      const cause = hasLostRepository(span.index.folder) ? new Error(LOST_REPOSITORY) : error;
      return this.#withoutChanges(call, io, result, cause);
    } finally {
      this.#callSpans.delete(span);
    }
  }

  /** What the session's background commands may have changed since its last call. */
  async findJobChanges(scope: ChangeScope, save: SaveVersion, take: boolean): Promise<FileChange[]> {
    if (!this.#jobSpans.has(jobKey(scope))) return [];
    const hasJobs = this.#hasJobs(scope);
    const now = await this.#beginSpan(scope, this.#jobSpans.get(jobKey(scope)));
    const changes = await this.#jobChanges(scope, save, now.snapshot);
    if (take) this.#setJobSpan(scope, hasJobs ? now : undefined);
    return changes;
  }

  /** What has changed since a call began on an earlier instance of the host. */
  async findLostChanges(scope: ChangeScope, save: SaveVersion, ticket: string): Promise<FileChange[]> {
    const index = await this.#indexes.indexOf(scope);
    const snapshot = await index.readMark(basename(ticket));
    if (!snapshot) return [];
    const span = { index, snapshot, sinceMs: 0, isFromWatch: false, othersWrites: new Map(), isShared: true };
    return store(scope, save, await changesIn(scope, span, await index.scan()), () => DOUBTS.lost);
  }

  /** Keeps a write that has a record of its own out of every other. `writes` has versions by absolute path. */
  async whileWriting<Result>(
    writes: ReadonlyMap<string, string>,
    work: () => Promise<Result>,
  ): Promise<Result> {
    this.#pendingWrites.add(writes);
    this.#tellSpans(writes);
    return work().finally(() => this.#pendingWrites.delete(writes));
  }

  #inBackground(work: Promise<unknown>): void {
    const warming: Promise<unknown> = work
      .catch(() => undefined)
      .finally(() => this.#warming.delete(warming));
    this.#warming.add(warming);
  }

  /** Takes in an edit while the model replies. Without a watch, the next command would have to scan all the same. */
  async #catchUp(scope: IndexPlace): Promise<void> {
    const index = await this.#indexes.indexOf(scope);
    if (index.isWatched && !this.#refusals.has(scope.cwd)) await index.scan({ trustsWatch: true });
  }

  #announcingWrites(cwd: string, io: CallIo, run: (io: CallIo) => Promise<ToolResult>): Promise<ToolResult> {
    const writes = new Map<string, string>();
    const recordChanges = (changes: FileChange[]): Promise<void> => {
      for (const [path, version] of writesOf(cwd, changes)) writes.set(path, version);
      this.#tellSpans(writes);
      return io.recordChanges(changes);
    };
    return this.whileWriting(writes, () => run({ ...io, recordChanges }));
  }

  #tellSpans(writes: ReadonlyMap<string, string>): void {
    for (const { othersWrites } of [...this.#startingSpans, ...this.#callSpans, ...this.#jobSpans.values()])
      for (const [path, version] of writes) othersWrites.set(path, version);
  }

  /** It keeps the index of the span that it ends, though the directory may have become a repository since. */
  async #beginSpan(scope: IndexPlace, earlier: Span | undefined, isOfCall = false): Promise<Span> {
    const refusal = this.#refusals.get(scope.cwd);
    if (refusal) throw refusal;
    const index = earlier?.index ?? (await this.#indexes.indexOf(scope));
    const isInUse = [...this.#callSpans, ...this.#jobSpans.values()].some((other) => other.index === index);
    const starting = { othersWrites: new Map([...this.#pendingWrites].flatMap((writes) => [...writes])) };
    this.#startingSpans.add(starting);
    try {
      const scannedFromMs = Date.now();
      const snapshot = await index.scan({ mayRebuild: !isInUse, trustsWatch: isOfCall });
      // A background command goes on writing during the scan, which may miss that.
      const sinceMs = isOfCall ? Date.now() : scannedFromMs;
      const isFromWatch = isOfCall && index.isWatched;
      const span = { ...starting, index, snapshot, sinceMs, isFromWatch, isShared: false };
      if (isOfCall) this.#callSpans.add(span);
      return span;
    } catch (error) {
      if (error instanceof TooLargeError) this.#refusals.set(scope.cwd, error);
      throw error;
    } finally {
      this.#startingSpans.delete(starting);
    }
  }

  async #beginCall(call: RecordedCall, { ticket = '' }: CallIo): Promise<Span> {
    const span = await this.#beginSpan(call, this.#jobSpans.get(jobKey(call)), true);
    const { index } = span;
    const { root } = index.folder;
    const overlaps = (folder: string): boolean => isWithin(root, folder) || isWithin(folder, root);
    for (const other of this.#callSpans) {
      if (other !== span && overlaps(other.index.folder.root)) other.isShared = span.isShared = true;
    }
    span.isShared ||= this.#jobs.runsAny(
      (job) => job.rootSessionId !== call.rootSessionId && overlaps(job.cwd),
    );
    if (call.isSelfReporting) return span;
    const name = call.repeatKey ?? basename(ticket);
    if (this.#marks.get(call.sessionId)?.name !== name) this.#marks.set(call.sessionId, { index, name });
    const ofFirstTry = call.repeatKey && (await index.readMark(name));
    if (ofFirstTry) return Object.assign(span, { snapshot: ofFirstTry, sinceMs: 0, isFromWatch: false });
    await index.mark(name).catch(() => undefined);
    return span;
  }

  async #endCall(call: RecordedCall, span: Span): Promise<FoundChange[]> {
    // Before the scan, or a job that ends during it would lose its last changes.
    const hasJobs = this.#hasJobs(call);
    const now = await this.#beginSpan(call, span);
    this.#setJobSpan(call, hasJobs ? now : undefined);
    const mayWrite = (path: string): boolean =>
      call.writable?.some((folder) => isWithin(folder, path)) ?? true;
    return changesIn(call, span, now.snapshot, mayWrite);
  }

  #hasJobs({ rootSessionId, cwd }: ChangeScope): boolean {
    return this.#jobs.runsAny((job) => job.rootSessionId === rootSessionId && job.cwd === cwd);
  }

  #setJobSpan(scope: ChangeScope, span: Span | undefined): void {
    if (span) this.#jobSpans.set(jobKey(scope), span);
    else this.#jobSpans.delete(jobKey(scope));
  }

  async #jobChanges(scope: ChangeScope, save: SaveVersion, until: Snapshot): Promise<FileChange[]> {
    const span = this.#jobSpans.get(jobKey(scope));
    return span ? store(scope, save, await changesIn(scope, span, until), () => DOUBTS.job) : [];
  }

  #withoutChanges(call: RecordedCall, io: CallIo, result: ToolResult, error: unknown): ToolResult {
    this.#setJobSpan(call, undefined);
    const unrecorded = describeError(error);
    if (!this.#warnedSessions.has(call.rootSessionId))
      io.warn?.(
        `What commands change in ${call.cwd} isn't recorded, so a rewind can't put it back: ${unrecorded}.`,
      );
    this.#warnedSessions.set(call.rootSessionId, true);
    return {
      ...result,
      fileChanges: [...result.fileChanges, FileChange.create({ path: ALL_FILES, unrecorded })],
    };
  }
}

function jobKey({ rootSessionId, cwd }: ChangeScope): string {
  return `${rootSessionId} ${cwd}`;
}

/** The versions that these changes leave, by absolute path. */
export function writesOf(cwd: string, changes: readonly FileChange[]): Map<string, string> {
  return new Map(changes.map((change) => [resolve(cwd, change.path), versionAfter(change)]));
}

async function changesIn(
  scope: ChangeScope,
  { index, snapshot: before, sinceMs, isFromWatch, othersWrites }: Span,
  after: Snapshot,
  isWanted: (path: string) => boolean = () => true,
): Promise<FoundChange[]> {
  const whyUnrecorded = (path: string): string => scope.whyUnrecorded(path);
  const found = await compareSnapshots(index, {
    before,
    after,
    sinceMs,
    isFromWatch,
    isWanted,
    whyUnrecorded,
  });
  return found.filter(
    ({ path, after: now }) => !othersWrites.has(path) || othersWrites.get(path) !== versionOfFile(now),
  );
}

async function store(
  { cwd, masker }: ChangeScope,
  save: SaveVersion,
  found: readonly FoundChange[],
  doubtOf: (path: string) => string | Promise<string>,
): Promise<FileChange[]> {
  const changes: FileChange[] = [];
  for (const change of found) {
    const stored = await storeChange(save, masker, { ...change, path: showPath(change.path, cwd) });
    changes.push({ ...stored, unrecorded: change.unrecorded, doubt: await doubtOf(change.path) });
  }
  return changes;
}

/** As in `sed -i … a.ts && npm test`: the command names the file, which changed right as the command began. */
async function isNamedAndEarly(
  call: RecordedCall,
  namedPaths: readonly string[],
  path: string,
  startedAtMs: number,
): Promise<boolean> {
  if (!namedPaths.some((named) => isWithin(named, path) && !isWithin(named, call.cwd))) return false;
  for (let place = path; place !== dirname(place); place = dirname(place)) {
    // A deletion changes the time of the folder that remains.
    const stats = await lstat(place).catch(() => undefined);
    if (stats) return stats.ctimeMs - startedAtMs <= call.longCommandMs;
  }
  return false;
}
