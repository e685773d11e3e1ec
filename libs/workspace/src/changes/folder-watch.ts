// Tells when nothing has changed in a folder, which saves the scan before a command. The scan after it is always made.
import { readFile, statfs } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { type Git, pathAsText } from '../git/git';
import { FolderIndex } from '../sandbox/folder-index';

/** ext4, XFS, Btrfs, ZFS, tmpfs and overlayfs. On a network drive, Linux doesn't report what another machine changes. */
const LOCAL_FILE_SYSTEMS = [0xef53, 0x58465342, 0x9123683e, 0x2fc12fc1, 0x01021994, 0x794c7630];
/** Editors and dev servers need the rest of the user's watches. */
const SHARE_OF_WATCHES = 1 / 4;
const IDLE_MS = 10 * 60 * 1000;

const watching = new Set<FolderIndex>();

export class FolderWatch {
  readonly #git: Git;
  /** It resolves to undefined where the folder can't be watched. */
  #folders: Promise<FolderIndex | undefined> | undefined;
  #idle: NodeJS.Timeout | undefined;
  #restarts = 0;

  /** Git says which folders are ignored. */
  constructor(git: Git) {
    this.#git = git;
  }

  /** Two equal stamps mean that no file has changed between them. Undefined if that can't be known. */
  async stamp(): Promise<string | undefined> {
    clearTimeout(this.#idle);
    this.#idle = setTimeout(() => this.stop(), IDLE_MS).unref();
    const restarts = this.#restarts;
    const folders = await (this.#folders ??= this.#start().catch(() => undefined));
    const count = await folders?.countChanges();
    if (count !== undefined && restarts === this.#restarts) return `${restarts} ${count}`;
    if (folders) release(folders);
    if (restarts === this.#restarts) this.#folders = Promise.resolve(undefined);
    return undefined;
  }

  /** The next stamp begins afresh, as it must once other folders are ignored. */
  stop(): void {
    clearTimeout(this.#idle);
    void this.#folders?.then((folders) => folders && release(folders));
    this.#folders = undefined;
    this.#restarts++;
  }

  async #start(): Promise<FolderIndex | undefined> {
    const root = this.#git.cwd;
    // Elsewhere the report of a change may come late.
    if (process.platform !== 'linux' || !LOCAL_FILE_SYSTEMS.includes((await statfs(root)).type))
      return undefined;
    const listed = await this.#git.paths([
      'status',
      '--porcelain',
      '-z',
      '--no-renames',
      '--ignored=matching',
    ]);
    const ignored = new Set(
      listed.flatMap((line) => (/^!! .*\/$/s.test(line) ? join(root, pathAsText(line.slice(3, -1))) : [])),
    );
    const allowed =
      Number(await readFile('/proc/sys/fs/inotify/max_user_watches', 'utf8')) * SHARE_OF_WATCHES;
    const maxFolders = [...watching].reduce((left, { folderCount }) => left - folderCount, allowed);
    const enters = (folder: string): boolean => basename(folder) !== '.git' && !ignored.has(folder);
    const folders = new FolderIndex(root, enters, { maxFolders, listsFiles: false });
    watching.add(folders);
    return folders;
  }
}

function release(folders: FolderIndex): void {
  watching.delete(folders);
  folders.forgetAll();
}
