// Finds what has changed in a folder, with a git directory of our own. The project's index, refs and stash are never
// written. It is a cache: it is built again when it is deleted, damaged, old or large.
import { accessSync, constants, existsSync, type Stats } from 'node:fs';
import { link, mkdir, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { deserialize, serialize } from 'node:v8';
import type { Environment } from '@coppice/profile';
import { KeyedMutex } from '@coppice/runtime';
import { classifyPath } from '@coppice/tools';
import { unlessMissing } from '../files/place';
import { MAX_FILE_BYTES } from '../files/regular-file';
import { NEW_FILE_MODE } from '../files/save-file';
import { folderOf, Git, type GitPath, isIgnoreFile, isTextPath, pathAsText, pathOnDisk } from '../git/git';
import { type EditedTree, type FileLook, MAX_EDITED_FILES, readEdits } from './edited-files';
import { FolderWatch } from './folder-watch';
import { checkFileCount, checkNewFiles, type IndexedFolder, TooLargeError } from './indexed-folder';
import { findSuspects, folderTest, stampOf, statOf, type Suspect, type WatchHints } from './suspects';

export const HOLDS_SECRETS = 'it holds secrets';

/** The project's gc keeps an object that the index has borrowed for two weeks. */
export const MAX_INDEX_AGE_MS = 7 * 24 * 60 * 60 * 1000;
const MAX_GROWTH_BYTES = 512 * 1024 * 1024;
/** Git compares times in whole seconds, so it can miss a second change to a file this soon after the first. */
const RECENT_MS = 2000;
const FILES_AT_ONCE = 500;

/** These win over the user's own settings. With the attributes, they keep each file byte for byte. */
const SETTINGS = `bare = false
  autocrlf = false
  safecrlf = false
  fileMode = true
  symlinks = true
  trustCtime = true
  checkStat = default
  ignoreStat = false
  ignoreCase = ${process.platform === 'darwin'}
  protectNTFS = false
  sparseCheckout = false
  untrackedCache = true
  looseCompression = 1
  fsync = none
[status]
  showUntrackedFiles = all`;
/** With a split index, git writes only the entries that have changed. */
const SPLIT_INDEX = ['core.splitIndex=true', 'splitIndex.sharedIndexExpire=1.hour.ago'];
const ATTRIBUTES = '* -text -crlf -filter -ident -working-tree-encoding\n';

export interface Snapshot extends EditedTree {
  /** The permission bits that aren't the usual ones. Git keeps only whether a file is executable. */
  readonly modes: ReadonlyMap<GitPath, number>;
  /** The files that are too large or too private for the tree. A stamp changes when its file does. */
  readonly skipped: ReadonlyMap<GitPath, { readonly reason: string; readonly stamp: string }>;
  /** The ignore rules that are in no file of the tree. */
  readonly excludes: string;
}

interface State extends Snapshot {
  readonly builtAtMs: number;
  /** Of the files that were added after the first scan. */
  readonly grownBytes: number;
  /** The stamps of the files that had just changed when they were scanned. */
  readonly recent: ReadonlyMap<GitPath, string>;
}

export interface ScanOptions {
  /** No earlier snapshot has to stay readable. */
  readonly mayRebuild?: boolean;
  /** Only what the system has reported is looked at. That misses a write through a memory map or a hard link. */
  readonly trustsWatch?: boolean;
}

interface UpdateOptions {
  /** The project's own files, which count even if they match an ignore rule. */
  readonly tracked?: ReadonlySet<GitPath>;
  readonly hints?: WatchHints | undefined;
}

export function usualMode(isExecutable: boolean): number {
  return isExecutable ? NEW_FILE_MODE | ((NEW_FILE_MODE & 0o444) >> 2) : NEW_FILE_MODE;
}

export class ChangeIndex {
  readonly git: Git;
  readonly #projectGit: Git;
  readonly #turns = new KeyedMutex();
  readonly #watch: FolderWatch;
  #state: State | undefined;
  /** As of the last scan. */
  #isWatched = false;
  #excludes: string | undefined;
  #headTree: string | undefined;

  constructor(
    readonly folder: IndexedFolder,
    readonly gitDir: string,
    env: Environment,
    signal: AbortSignal,
  ) {
    this.#projectGit = Git.in(folder.root, env, signal);
    this.git = this.#projectGit
      .with({ GIT_DIR: gitDir, GIT_WORK_TREE: folder.root })
      // A command may name other ignore rules in git's config, and a scan wouldn't know what they had hidden.
      .withSettings([...SPLIT_INDEX, `core.excludesFile=${folder.userExcludeFile}`]);
    this.#watch = new FolderWatch(folder.root, () => findIgnoredFolders(this.git));
  }

  get isWatched(): boolean {
    return this.#isWatched;
  }

  /** The files as they are now. */
  scan({ mayRebuild = false, trustsWatch = false }: ScanOptions = {}): Promise<Snapshot> {
    return this.#turns.runExclusive('', async () => {
      const known = this.#state ?? (await readState(this.#path('state')));
      const isWorn =
        known && (Date.now() - known.builtAtMs > MAX_INDEX_AGE_MS || known.grownBytes > MAX_GROWTH_BYTES);
      const isUsable = known && !(isWorn && mayRebuild) && existsSync(this.#path('state'));
      // The watch doesn't see these rules change.
      if (isUsable) await this.#writeExcludes().catch(unlessFinal(this.git));
      // The watch asks git which folders are ignored, so a first scan goes without.
      const reported = isUsable ? await this.#watch.take() : undefined;
      this.#isWatched = this.#watch.isActive;
      // What it reports is of use only on top of the scan before, and of that scan's index.
      const isContinued = this.#state !== undefined && reported && existsSync(this.#path('index'));
      if (this.#state && isContinued && trustsWatch && reported.length === 0) return this.#state;

      this.#state = undefined;
      // No other host uses this directory, so a lock is one that a killed git left.
      await rm(this.#path('index.lock'), { force: true });
      if (isUsable) {
        // A second try gets past a file that changed while git read it.
        this.#state = await this.#update(known, {
          hints: isContinued ? { reported, trustsWatch } : undefined,
        })
          .catch(unlessFinal(this.git))
          .then((state) => state ?? this.#update(known))
          .catch(unlessFinal(this.git));
      }
      return (this.#state ??= await this.#build(mayRebuild));
    });
  }

  close(): void {
    this.#watch.stop();
  }

  /** Keeps the latest snapshot on disk under a name, for the next instance of the host. */
  async mark(name: string): Promise<void> {
    await link(this.#path('state'), this.#path(`mark-${name}`));
  }

  unmark(name: string): Promise<void> {
    return rm(this.#path(`mark-${name}`), { force: true });
  }

  readMark(name: string): Promise<Snapshot | undefined> {
    return readState(this.#path(`mark-${name}`));
  }

  #path(name: string): string {
    return join(this.gitDir, name);
  }

  async #build(dropsObjects: boolean): Promise<State> {
    const { repository } = this.folder;
    await rm(dropsObjects ? this.gitDir : this.#path('index'), { recursive: true, force: true });
    await checkFileCount(this.folder, this.git.signal);
    for (const folder of ['objects/info', 'refs', 'info'])
      await mkdir(this.#path(folder), { recursive: true, mode: 0o700 });
    const format = `[extensions]\n  objectFormat = ${repository?.objectFormat ?? 'sha1'}`;
    await Promise.all([
      writeFile(this.#path('root'), this.folder.root),
      writeFile(this.#path('HEAD'), 'ref: refs/heads/none\n'),
      writeFile(this.#path('config'), `[core]\n  repositoryFormatVersion = 1\n  ${SETTINGS}\n${format}\n`),
      writeFile(this.#path('info/attributes'), ATTRIBUTES),
      // Each file is still hashed, but one that the project has as it is needn't be copied.
      writeFile(this.#path('objects/info/alternates'), repository ? `${repository.objects}\n` : ''),
    ]);
    this.#excludes = undefined;
    this.#headTree = '';
    const tracked = repository ? await this.#projectGit.paths(['ls-files', '-z']) : [];
    const empty = { tree: '', edited: new Map(), modes: new Map(), skipped: new Map(), recent: new Map() };
    const state = { ...empty, excludes: '', builtAtMs: Date.now(), grownBytes: 0 };
    return this.#update(state, { tracked: new Set(tracked) });
  }

  async #update(known: State, { tracked = new Set(), hints }: UpdateOptions = {}): Promise<State> {
    const startedAtMs = Date.now();
    const { root } = this.folder;
    const excludes = await this.#writeExcludes();
    const suspects = await findSuspects(
      { git: this.git, gitDir: this.gitDir, prepareWalk: () => this.#pointHeadAt(known.tree) },
      known,
      this.#watch.isActive ? hints : undefined,
    );
    const isFolder = folderTest(root);
    for (const path of tracked) {
      if (!suspects.has(path) && isFolder(folderOf(path))) suspects.set(path, { isTracked: false });
    }

    if ([...suspects.keys()].some(isIgnoreFile)) this.#watch.stop();
    // Git's index has none of these edits, so git wouldn't list a file whose edit has been undone.
    for (const path of known.edited.keys())
      suspects.set(path, { isTracked: true, isDeleted: !isFolder(folderOf(path)), isMissedByGit: true });

    const recent = new Map([...known.recent].filter(([, stamp]) => isRecent(parseFloat(stamp), startedAtMs)));
    const isCurrent = recent.size === known.recent.size && excludes === known.excludes;
    const current = isCurrent ? known : { ...known, recent, excludes };
    const edited = known.tree && (await this.#withEdits(current, suspects, hints?.reported, startedAtMs));
    return edited || this.#withNewTree(current, suspects, tracked, startedAtMs);
  }

  /** Undefined unless all that has changed is the content of a few files that the tree has. */
  async #withEdits(
    known: State,
    suspects: ReadonlyMap<GitPath, Suspect>,
    reported: readonly GitPath[] | undefined,
    startedAtMs: number,
  ): Promise<State | undefined> {
    const { root } = this.folder;
    if (suspects.size - known.skipped.size > MAX_EDITED_FILES) return undefined;
    if ([...known.skipped.keys()].some((path) => !suspects.has(path))) return undefined;
    const files = new Map<GitPath, FileLook>();
    let { grownBytes } = known;
    for (const [path, { isTracked, isDeleted }] of suspects) {
      const stats = isDeleted ? undefined : statOf(root, path);
      if (!stats) return undefined;
      const stamp = stampOf(stats);
      if (stamp === known.skipped.get(path)?.stamp) continue;
      const edit = known.edited.get(path);
      if (stamp === edit?.stamp && !(reported?.includes(path) ?? edit.wasRecent)) continue;
      const isExecutable = (stats.mode & 0o100) !== 0;
      const hasSameMode = (stats.mode & 0o777) === (known.modes.get(path) ?? usualMode(isExecutable));
      // Git would go on listing an ignore file or a file of two names, and each of those needs a walk.
      const isPlain = stats.isFile() && stats.nlink === 1 && !isIgnoreFile(path) && isTextPath(path);
      if (!isTracked || !isPlain || !hasSameMode || whySkipped(root, path, stats)) return undefined;
      const wasRecent = isRecent(stats.ctimeMs, startedAtMs);
      files.set(path, { kind: isExecutable ? 'executable' : 'file', stamp, wasRecent });
      grownBytes += stats.size;
    }
    if (files.size === 0) return known;
    const edits = await readEdits(this.git, known.tree, files);
    return edits && this.#saveState({ ...known, edited: new Map([...known.edited, ...edits]), grownBytes });
  }

  async #withNewTree(
    known: State,
    suspects: ReadonlyMap<GitPath, Suspect>,
    tracked: ReadonlySet<GitPath>,
    startedAtMs: number,
  ): Promise<State> {
    const { root } = this.folder;
    const added: GitPath[] = [];
    const removed: GitPath[] = [];
    const modes = new Map<GitPath, number | undefined>();
    const skipped = new Map<GitPath, { reason: string; stamp: string }>();
    const recent = new Map(known.recent);
    const bytes = { all: 0, untracked: 0 };
    let count = 0;
    for (const [path, { isTracked, isDeleted, isMissedByGit }] of suspects) {
      if (++count % FILES_AT_ONCE === 0) await nextTurn();
      const stats = isDeleted ? undefined : statOf(root, path);
      const reason = stats && whySkipped(root, path, stats);
      if (stats && reason) skipped.set(path, { reason, stamp: stampOf(stats) });
      if (isTracked && (!stats || reason || isMissedByGit)) removed.push(path);
      const mode = stats?.isFile() && !reason ? stats.mode & 0o777 : undefined;
      const odd = mode === usualMode(((mode ?? 0) & 0o100) !== 0) ? undefined : mode;
      if (odd !== known.modes.get(path)) modes.set(path, odd);
      recent.delete(path);
      if (!stats || reason) continue;
      added.push(path);
      bytes.all += stats.size;
      if (!tracked.has(path)) bytes.untracked += stats.size;
      if (isRecent(stats.ctimeMs, startedAtMs)) recent.set(path, stampOf(stats));
    }
    const isSame =
      added.length + removed.length === 0 &&
      skipped.size === known.skipped.size &&
      [...skipped].every(([path, { stamp }]) => known.skipped.get(path)?.stamp === stamp);
    if (isSame && known.tree) return recent.size === known.recent.size ? known : { ...known, recent };

    checkNewFiles(added.length, bytes);
    await this.git.updateIndex(removed, added);
    return this.#saveState({
      tree: await this.git.text(['write-tree', '--missing-ok']),
      edited: new Map(),
      modes: withChanges(known.modes, modes),
      skipped,
      recent,
      excludes: known.excludes,
      builtAtMs: known.builtAtMs,
      grownBytes: known.tree ? known.grownBytes + bytes.all : 0,
    });
  }

  async #saveState(state: State): Promise<State> {
    await this.#save('state', serialize(state));
    return state;
  }

  /** After a crash, git's index may be ahead of the saved tree. With HEAD at that tree, `git status` lists the difference. */
  async #pointHeadAt(tree: string): Promise<void> {
    if (tree === this.#headTree) return;
    await this.#save('HEAD', `${await this.git.commitTree(tree, [], 'Snapshot')}\n`);
    this.#headTree = tree;
  }

  async #writeExcludes(): Promise<string> {
    const { repository, excludes: own, userExcludeFile } = this.folder;
    // Git goes on without this file if it can't be read.
    const ofUser = readFile(userExcludeFile, 'utf8').catch(() => '');
    const ofProject = repository && (await unlessMissing(readFile(repository.excludeFile, 'utf8')));
    const lines = [ofProject ?? '', ...own, ''].join('\n');
    const excludes = lines + (await ofUser);
    if (excludes === this.#excludes) return excludes;
    await writeFile(this.#path('info/exclude'), lines);
    this.#watch.stop();
    this.#excludes = excludes;
    return excludes;
  }

  async #save(name: string, content: string | Buffer): Promise<void> {
    await writeFile(this.#path(`${name}.new`), content);
    await rename(this.#path(`${name}.new`), this.#path(name));
  }
}

async function findIgnoredFolders(git: Git): Promise<(folder: string) => boolean> {
  const args = ['status', '--porcelain', '-z', '--no-renames', '--ignored=matching'];
  const lines = await git.with({ GIT_OPTIONAL_LOCKS: '0' }).paths(args);
  const ignored = new Set(
    lines.flatMap((line) => (/^!! .*\/$/s.test(line) ? join(git.cwd, pathAsText(line.slice(3, -1))) : [])),
  );
  return (folder) => ignored.has(folder);
}

/** Any other failure may be that of a damaged index. */
function unlessFinal(git: Git): (error: unknown) => undefined {
  return (error) => {
    if (error instanceof TooLargeError || git.signal?.aborted) throw error;
    return undefined;
  };
}

function readState(path: string): Promise<State | undefined> {
  return readFile(path)
    .then((bytes) => deserialize(bytes) as State)
    .catch(() => undefined);
}

function whySkipped(root: string, path: GitPath, stats: Stats): string | undefined {
  if (!stats.isFile()) return undefined;
  if (classifyPath(join(root, pathAsText(path)), { userHomes: [], ownPaths: [] }) === 'secret')
    return HOLDS_SECRETS;
  if (stats.size > MAX_FILE_BYTES) return `it is over ${MAX_FILE_BYTES / 2 ** 20} MB`;
  try {
    accessSync(pathOnDisk(root, path), constants.R_OK);
    return undefined;
  } catch {
    return "it can't be read";
  }
}

function isRecent(changedAtMs: number, nowMs: number): boolean {
  return nowMs - changedAtMs < RECENT_MS;
}

function withChanges<Value>(
  map: ReadonlyMap<string, Value>,
  changes: ReadonlyMap<string, Value | undefined>,
): ReadonlyMap<string, Value> {
  if (changes.size === 0) return map;
  return new Map(
    [...new Map([...map, ...changes])].filter((pair): pair is [string, Value] => pair[1] !== undefined),
  );
}
