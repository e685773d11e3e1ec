// The kernel doesn't say who made a file. So a file counts as a person's when the command can't have put it there.
import type { Stats } from 'node:fs';
import { lstat, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isWithin } from '@coppice/tools';
import { unlessMissing } from '../files/place';
import { listFolder } from './folder-index';

const SAMPLE_MS = 250;
/** They reach back past the guard's last look, even on a busy machine. */
const MAX_SAMPLES = 40;
const MAX_CHANGES = 1000;
const MAX_FOLDERS = 100_000;
const FOLDERS_AT_ONCE = 64;

/** One search for guarded files. */
export interface Look {
  readonly startMs: number;
  /** As `changeCount` was when it ended. */
  readonly changeCount: number;
}

/** Follows what one command does in one writable folder. */
export class Authorship {
  changeCount = 0;
  readonly #root: string;
  readonly #writtenBytes: () => Promise<number>;
  /** Oldest first. Times are rounded up, so what was born after one was written after its count. */
  #samples: { atMs: number; bytes: number }[];
  /** The names that last came or went, oldest first. */
  readonly #changes: { path: string; atMs: number; count: number }[] = [];
  /** By inode and birth. An editor makes a file before it fills it. */
  readonly #seenEmptyAtMs = new Map<string, number>();
  readonly #sampling = setInterval(() => void this.#sample(), SAMPLE_MS).unref();

  constructor(root: string, startedAtMs: number, writtenBytes: () => Promise<number>) {
    this.#root = root;
    this.#writtenBytes = writtenBytes;
    this.#samples = [{ atMs: startedAtMs, bytes: 0 }];
  }

  noteChange(path: string): void {
    if (this.#changes.push({ path, atMs: Date.now(), count: ++this.changeCount }) > MAX_CHANGES)
      this.#changes.shift();
  }

  close(): void {
    clearInterval(this.#sampling);
  }

  /** `missed` is the last look that didn't find the path. */
  async of(path: string, missed: Look): Promise<'person' | 'empty' | 'unknown'> {
    const lookedAtMs = Date.now();
    const names = (await lstat(path)).isDirectory()
      ? await readdir(path, { recursive: true }).catch(() => undefined)
      : [''];
    if (!names) return 'unknown';
    const all = await Promise.all(names.map((name) => unlessMissing(lstat(join(path, name))))).catch(
      () => undefined,
    );
    if (!all) return 'unknown';
    const files = all.flatMap((stats) => (stats && !stats.isDirectory() ? [stats] : []));
    const filled = files.filter(({ size }) => size > 0);
    if (filled.length === 0) {
      for (const file of files) this.#seenEmptyAtMs.set(keyOf(file), lookedAtMs);
      return 'empty';
    }
    // Only for regular files: making a symlink writes no bytes.
    if (filled.every((stats) => stats.isFile()) && (await this.#wroteNothingSince(filled))) return 'person';
    const isOld = files.every((stats) => stats.nlink === 1 && bornAtMs(stats) < missed.startMs);
    // A look misses what is in a folder that is closed, or that changes under it.
    const wasAbsent = !this.#changes.some(
      (change) => change.count <= missed.changeCount && isWithin(change.path, path),
    );
    return isOld && wasAbsent && !(await this.#mayHaveRenamed(path, missed.startMs)) ? 'person' : 'unknown';
  }

  async #sample(): Promise<void> {
    const bytes = await this.#writtenBytes();
    if (!Number.isNaN(bytes))
      this.#samples = [...this.#samples.slice(1 - MAX_SAMPLES), { atMs: Date.now() + 1, bytes }];
  }

  /** By their births, since a command can set any other time. */
  async #wroteNothingSince(files: readonly Stats[]): Promise<boolean> {
    const emptyAtMs = files
      .map((file) => this.#seenEmptyAtMs.get(keyOf(file)) ?? bornAtMs(file))
      .reduce((one, other) => Math.min(one, other));
    const before = this.#samples.findLast(({ atMs }) => atMs <= emptyAtMs);
    return before !== undefined && before.bytes === (await this.#writtenBytes());
  }

  /** A command can rename only within its writable folder, and that changes the folder where the name was. */
  async #mayHaveRenamed(path: string, sinceMs: number): Promise<boolean> {
    const folders = [this.#root];
    for (let start = 0; start < folders.length;) {
      const some = folders.slice(start, start + FOLDERS_AT_ONCE);
      start += some.length;
      const recent = this.#changes.filter(({ atMs }) => atMs >= sinceMs);
      if (recent.length === MAX_CHANGES || recent.some((change) => !isWithin(change.path, path))) return true;
      const others = some.filter((folder) => !isWithin(folder, path));
      const stats = await Promise.all(others.map((folder) => lstat(folder).catch(() => undefined)));
      if (stats.some((each) => !each || each.ctimeMs >= sinceMs) || start > MAX_FOLDERS) return true;
      for (const entry of (await Promise.all(some.map(listFolder))).flat())
        if (entry.kind === 'folder' && entry.path !== path) folders.push(entry.path);
    }
    return false;
  }
}

function keyOf({ ino, birthtimeMs }: Stats): string {
  return `${ino} ${birthtimeMs}`;
}

/** Some file systems keep no such time. */
export function bornAtMs({ birthtimeMs, mtimeMs }: Stats): number {
  return birthtimeMs || mtimeMs;
}
