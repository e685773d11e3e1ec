// Tells which paths have changed in a folder, so that a scan or a search needn't walk all of it.
import { statfsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, relative } from 'node:path';
import { asGitPath, type GitPath, isIgnoreFile, lstatOf } from '../git/git';
import { FolderIndex } from '../sandbox/folder-index';

/** ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. On a network drive, Linux doesn't report what another machine changes. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];
/** Editors and dev servers need the rest of the user's watches. */
const SHARE_OF_WATCHES = 1 / 4;
const IDLE_MS = 10 * 60 * 1000;
/** Git compares each path with each file, so for more than these a walk is quicker. */
const MAX_PATHS = 100;

const watching = new Set<FolderIndex>();

/** Elsewhere, a change may show late: in a watch's reports, and in a file's times. */
export function isLocalOnLinux(path: string): boolean {
  return process.platform === 'linux' && LOCAL_FILE_SYSTEMS.includes(statfsSync(path).type);
}

export class FolderWatch {
  readonly #root: string;
  readonly #findIgnored: () => Promise<(folder: string) => boolean>;
  /** It resolves to undefined where the folder can't be watched. */
  #folders: Promise<FolderIndex | undefined> | undefined;
  #idle: NodeJS.Timeout | undefined;
  /** Undefined if anything may have changed. */
  #changed: Set<GitPath> | undefined;
  #isActive = false;
  #rootInode: number | undefined;

  /** `findIgnored` is called each time that the watch begins. Its test takes an absolute path. */
  constructor(root: string, findIgnored: () => Promise<(folder: string) => boolean>) {
    this.#root = root;
    this.#findIgnored = findIgnored;
  }

  /** All folders were watched at the last `take`, and have been since. */
  get isActive(): boolean {
    return this.#isActive;
  }

  /**
   * The files and folders that have changed since the last call, or undefined if that isn't known. Each name that came
   * or went is among them, or below one. A write through a memory map, or through a hard link elsewhere, is not.
   */
  async take(): Promise<GitPath[] | undefined> {
    // Nothing is reported when a folder above is moved, and another takes its place.
    const inode = lstatOf(this.#root, '')?.ino;
    if (inode !== this.#rootInode) this.stop();
    this.#rootInode = inode;
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.stop(), IDLE_MS).unref();
    const starting = (this.#folders ??= this.#start().catch(() => undefined));
    const folders = await starting;
    const isWhole = (await folders?.catchUp()) === true;
    const changed = this.#changed;
    this.#isActive = isWhole && starting === this.#folders;
    this.#changed = this.#isActive ? new Set() : undefined;
    if (this.#isActive) return changed && [...changed];
    if (folders) release(folders);
    if (starting === this.#folders) this.#folders = Promise.resolve(undefined);
    return undefined;
  }

  /** The next `take` begins afresh, as it must once other folders are ignored. */
  stop(): void {
    clearTimeout(this.#idle);
    void this.#folders?.then((folders) => folders && release(folders));
    this.#folders = this.#changed = undefined;
    this.#isActive = false;
  }

  #note(absolutePath: string): void {
    const path = asGitPath(relative(this.#root, absolutePath));
    if (isIgnoreFile(path)) return this.stop();
    // A name that isn't UTF-8 is reported with a replacement, and so can't be looked up.
    const isUnclear = path === '' || basename(path) === '.git' || absolutePath.includes('\uFFFD');
    if (isUnclear || (this.#changed?.add(path).size ?? 0) > MAX_PATHS) this.#changed = undefined;
  }

  async #start(): Promise<FolderIndex | undefined> {
    const root = this.#root;
    if (!isLocalOnLinux(root)) return undefined;
    const isIgnored = await this.#findIgnored();
    const allowed =
      Number(await readFile('/proc/sys/fs/inotify/max_user_watches', 'utf8')) * SHARE_OF_WATCHES;
    const maxFolders = [...watching].reduce((left, { folderCount }) => left - folderCount, allowed);
    const enters = (folder: string): boolean => basename(folder) !== '.git' && !isIgnored(folder);
    const folders = new FolderIndex(root, enters, {
      maxFolders,
      listsFiles: false,
      onChange: (path) => this.#note(path),
    });
    watching.add(folders);
    return folders;
  }
}

function release(folders: FolderIndex): void {
  watching.delete(folders);
  folders.forgetAll();
}
