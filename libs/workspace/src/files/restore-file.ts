import { lstat, rmdir, unlink } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { hasErrorCode, locate, resolveDirectory, showPath, unlessMissing } from './place';
import { isSame, readWholeFile, sha256Of, type WholeFile } from './regular-file';
import { countMissingFolders, fileLocks, saveFile, temporaryPath } from './save-file';

/** A file that a session has changed, by the path that was recorded. */
export class RecordedFile {
  readonly #cwd: string;
  readonly #path: string;

  private constructor(cwd: string, path: string) {
    this.#cwd = cwd;
    this.#path = path;
  }

  static async at(directory: string, recordedPath: string): Promise<RecordedFile> {
    const cwd = await resolveDirectory(directory);
    return new RecordedFile(cwd, resolve(cwd, recordedPath));
  }

  /** Absolute if it lies outside the directory, however it was recorded. */
  get name(): string {
    return showPath(this.#path, this.#cwd);
  }

  /** The version is its hash, or empty for no file. Rejects if something other than a plain file is there. */
  async read(): Promise<{ file: WholeFile | undefined; version: string }> {
    const { real } = await locate(this.#path, { cwd: this.#cwd, home: undefined });
    if (real !== this.#path) throw new Error(`A symlink now leads from there to ${real}.`);
    const file = await readWholeFile(this.#path);
    return { file, version: file ? sha256Of(file.content) : '' };
  }

  countMissingFolders(): Promise<number> {
    return countMissingFolders(this.#path);
  }

  /** Undefined deletes it. A file that is there keeps its mode. A repeat with the same `writeId` clears up after a crash. */
  replace(expectedVersion: string, wanted: WholeFile | undefined, writeId: string): Promise<void> {
    return fileLocks.runExclusive(this.#path, async () => {
      const { file, version } = await this.read();
      const temporary = temporaryPath(this.#path, writeId);
      if (await unlessMissing(lstat(temporary))) await unlink(temporary);
      if (isSame(file, wanted)) return;
      if (version !== expectedVersion) throw new Error('It changed during the rewind.');
      if (wanted) return saveFile(this.#path, wanted.content, wanted.mode & 0o777, temporary);
      await unlink(this.#path);
    });
  }

  /** Removes up to this many folders above the file, and stops at one that isn't empty. */
  async removeEmptyFolders(count: number): Promise<void> {
    let folder = dirname(this.#path);
    for (let left = count; left > 0 && folder !== this.#cwd; left--, folder = dirname(folder)) {
      const isGone = await rmdir(folder).then(
        () => true,
        (error: unknown) => hasErrorCode(error, 'ENOENT'),
      );
      if (!isGone) return;
    }
  }
}
