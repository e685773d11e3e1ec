// The host's indexes of changes, in memory and on disk.
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readdir, readFile, rm, stat } from 'node:fs/promises';
import { isAbsolute, join } from 'node:path';
import { type Environment, userDir } from '@coppice/profile';
import { LRUCache } from 'lru-cache';
import { Git } from '../git/git';
import { ChangeIndex, MAX_INDEX_AGE_MS } from './change-index';
import { findIndexedFolder, hasLostRepository } from './indexed-folder';

const MAX_CACHE_BYTES = 4 * 2 ** 30;
const MAX_REMEMBERED_DIRECTORIES = 200;
/** How soon it is noticed that a directory has become a repository. */
const REMEMBER_MS = 10 * 60 * 1000;
const TRIM_INTERVAL_MS = 60 * 60 * 1000;

export interface IndexPlace {
  /** After symlinks. */
  readonly cwd: string;
  /** See Recording. */
  readonly homeDir: string;
  readonly ownPaths: readonly string[];
}

export class IndexCache {
  readonly #env: Environment;
  readonly #folder: string;
  readonly #closing = new AbortController();
  readonly #byDirectory = new LRUCache<string, Promise<ChangeIndex>>({
    max: MAX_REMEMBERED_DIRECTORIES,
    ttl: REMEMBER_MS,
  });
  /** One object for each git directory, for as long as anything uses it, so that its scans take turns. */
  readonly #byGitDir = new Map<string, WeakRef<ChangeIndex>>();
  #trimmedAtMs = 0;

  constructor(hostEnv: Environment) {
    // The system's git comes first, since a project's folders are often on the PATH, and commands can write there.
    this.#env = { ...hostEnv, PATH: `/usr/bin:/bin:${hostEnv['PATH'] ?? ''}` };
    const base = hostEnv['XDG_CACHE_HOME'] ?? '';
    this.#folder = join(isAbsolute(base) ? base : join(userDir(hostEnv), '.cache'), 'coppice', 'changes');
  }

  has({ cwd, homeDir }: IndexPlace): boolean {
    return this.#byDirectory.has(`${homeDir}\0${cwd}`);
  }

  /** Rejects with a TooLargeError for a home folder. */
  async indexOf(place: IndexPlace): Promise<ChangeIndex> {
    const key = `${place.homeDir}\0${place.cwd}`;
    const open = (): Promise<ChangeIndex> => {
      const opening = this.#open(place);
      this.#byDirectory.set(key, opening);
      return opening;
    };
    const index = await (this.#byDirectory.get(key) ?? open());
    // An index borrows its repository's objects, so it is of no use once those are deleted.
    return hasLostRepository(index.folder) ? open() : index;
  }

  /** Ends the scans that are under way. */
  close(): void {
    this.#closing.abort();
    for (const index of this.#byGitDir.values()) index.deref()?.close();
  }

  async #open({ cwd, homeDir, ownPaths }: IndexPlace): Promise<ChangeIndex> {
    const folder = await findIndexedFolder(cwd, this.#env, [this.#folder, ...ownPaths]);
    const identity = JSON.stringify([homeDir, folder.root, folder.repository, folder.userExcludeFile]);
    const gitDir = join(this.#folder, createHash('sha256').update(identity).digest('hex').slice(0, 32));
    const index =
      this.#byGitDir.get(gitDir)?.deref() ?? new ChangeIndex(folder, gitDir, this.#env, this.#closing.signal);
    this.#byGitDir.set(gitDir, new WeakRef(index));
    if (Date.now() - this.#trimmedAtMs > TRIM_INTERVAL_MS) {
      this.#trimmedAtMs = Date.now();
      this.#trim().catch(() => undefined);
    }
    return index;
  }

  /** Removes the indexes that are old or whose folder is gone, and then the least recently used beyond the limit. */
  async #trim(): Promise<void> {
    for (const [gitDir, index] of this.#byGitDir) if (!index.deref()) this.#byGitDir.delete(gitDir);
    const gitDirs = (await readdir(this.#folder)).map((name) => join(this.#folder, name));
    const used = await Promise.all(
      gitDirs.map(async (gitDir) => ({ gitDir, atMs: (await stat(gitDir)).mtimeMs })),
    );
    let keptBytes = 0;
    for (const { gitDir, atMs } of used.sort((one, other) => other.atMs - one.atMs)) {
      const unusedMs = Date.now() - atMs;
      const root = await readFile(join(gitDir, 'root'), 'utf8').catch(() => undefined);
      const isUseless = unusedMs > MAX_INDEX_AGE_MS || (root !== undefined && !existsSync(root));
      if (!isUseless) keptBytes += await this.#bytesOf(gitDir);
      // One that was used just now may have a call under way, on this host or on that of another home.
      if (isUseless || (keptBytes > MAX_CACHE_BYTES && unusedMs > TRIM_INTERVAL_MS))
        await rm(gitDir, { recursive: true, force: true });
    }
  }

  async #bytesOf(gitDir: string): Promise<number> {
    const git = Git.in(gitDir, this.#env, this.#closing.signal).with({ GIT_DIR: gitDir });
    const counts = await git.text(['count-objects']).catch(() => '');
    return Number(/(\d+) kilobytes/.exec(counts)?.[1] ?? 0) * 1024;
  }
}
