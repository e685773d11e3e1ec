import { lstat, readdir, readlink, rmdir, unlink } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { versionOf } from '@coppice/thread';
import { hasErrorCode, locate, showPath, unlessMissing } from './place';
import { MAX_FILE_BYTES, readWholeFile, sha256Of, type WholeFile } from './regular-file';
import { countMissingFolders, fileLocks, saveFile, swapFile, temporaryPath } from './save-file';

/** A symlink's content is its target, and its mode is 0. */
export interface FileVersion extends WholeFile {
  readonly isLink: boolean;
}

export interface Replacement {
  readonly expectedVersion: string;
  /** Undefined deletes the file. */
  readonly wanted: FileVersion | undefined;
  /** Otherwise a file that is there keeps its mode. */
  readonly setsMode: boolean;
  /** A repeat with the same id clears up after a crash. */
  readonly writeId: string;
  /** How many of the folders above a deleted file go with it, if they are empty. */
  readonly madeFolders: number;
}

export function versionOfFile(file: FileVersion | undefined): string {
  return versionOf(file && { sha256: sha256Of(file.content) }, file?.isLink ?? false);
}

/** A file or symlink that a session has changed, by the path that was recorded. */
export class RecordedFile {
  readonly path: string;
  readonly #cwd: string;
  readonly #maxBytes: number;

  /** `cwd` has no symlink in it. */
  constructor(cwd: string, recordedPath: string, maxBytes: number = MAX_FILE_BYTES) {
    this.path = resolve(cwd, recordedPath);
    this.#cwd = cwd;
    this.#maxBytes = maxBytes;
  }

  /** Absolute if it lies outside the directory, however it was recorded. */
  get name(): string {
    return showPath(this.path, this.#cwd);
  }

  /** Rejects if a folder or a device is there, or if the way there leads through a symlink. */
  async read(): Promise<FileVersion | undefined> {
    const folder = await this.#realFolder();
    if (folder !== dirname(this.path)) throw new Error(`A symlink now leads from its folder to ${folder}.`);
    if ((await unlessMissing(lstat(this.path)))?.isSymbolicLink())
      return { content: await readlink(this.path, 'buffer'), mode: 0, isLink: true };
    const file = await readWholeFile(this.path, this.#maxBytes);
    return file && { ...file, isLink: false };
  }

  async isEmptyFolder(): Promise<boolean> {
    const isReached = await this.#realFolder().then(
      (folder) => folder === dirname(this.path),
      () => false,
    );
    return isReached && (await readdir(this.path).catch(() => undefined))?.length === 0;
  }

  countMissingFolders(): Promise<number> {
    return countMissingFolders(this.path);
  }

  /** It does nothing if the file is as wanted, so it can be repeated. */
  replace({ expectedVersion, wanted, setsMode, writeId, madeFolders }: Replacement): Promise<void> {
    return fileLocks.runExclusive(this.path, async () => {
      // A file and a folder may trade places, and a repeat finds that done.
      const isReached = (await this.#realFolder()) === dirname(this.path);
      if (!wanted && !isReached) return;
      if (isReached && (await unlessMissing(lstat(this.path)))?.isDirectory()) {
        if (!wanted) return;
        if (expectedVersion === '') await rmdir(this.path);
      }
      const file = await this.read();
      const temporary = temporaryPath(this.path, writeId);
      if (await unlessMissing(lstat(temporary))) await unlink(temporary);
      const version = versionOfFile(file);
      const isWantedVersion = version === versionOfFile(wanted);
      if (!isWantedVersion && version !== expectedVersion)
        throw new Error('Something else has just changed it.');
      if (wanted) {
        const staysPlain = file !== undefined && !file.isLink && !wanted.isLink;
        const mode = staysPlain && !setsMode ? file.mode : wanted.mode & 0o777;
        const keepsMode = staysPlain && mode === file.mode;
        if (isWantedVersion && (keepsMode || wanted.isLink)) return;
        const isWritable = (mode & 0o200) !== 0;
        if (keepsMode && isWritable) return saveFile(this.path, wanted.content, temporary);
        return swapFile(this.path, { ...wanted, mode }, temporary);
      }
      if (file) await unlink(this.path);
      await this.#removeEmptyFolders(madeFolders);
    });
  }

  async #realFolder(): Promise<string> {
    return (await locate(dirname(this.path), { cwd: this.#cwd, home: undefined })).real;
  }

  async #removeEmptyFolders(count: number): Promise<void> {
    let folder = dirname(this.path);
    for (let left = count; left > 0 && folder !== this.#cwd; left--, folder = dirname(folder)) {
      const isGone = await rmdir(folder).then(
        () => true,
        (error: unknown) => hasErrorCode(error, 'ENOENT'),
      );
      if (!isGone) return;
    }
  }
}
