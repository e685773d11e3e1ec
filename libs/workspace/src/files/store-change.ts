import { type BlobRef, FileChange } from '@coppice/protocol';
import type { Masker } from '@coppice/tools';
import type { FileVersion } from './restore-file';

export type SaveVersion = (content: Buffer) => BlobRef | Promise<BlobRef>;

export interface VersionChange {
  readonly path: string;
  /** Undefined for no file. */
  readonly before: FileVersion | undefined;
  readonly after: FileVersion | undefined;
  readonly newFolders: number;
}

/** Saves both versions as blobs, and returns the record that refers to them. */
export async function storeChange(
  save: SaveVersion,
  masker: Masker,
  { path, before, after, newFolders }: VersionChange,
): Promise<FileChange> {
  const holdsSecret = (version: FileVersion | undefined): boolean =>
    version !== undefined && masker.find(version.content.toString()).length > 0;
  return FileChange.create({
    path,
    before: before && (await save(before.content)),
    after: after && (await save(after.content)),
    mode: before?.mode,
    afterMode: after && !after.isLink && after.mode !== before?.mode ? after.mode : undefined,
    beforeIsLink: before?.isLink,
    afterIsLink: after?.isLink,
    newFolders,
    mayHoldSecret: holdsSecret(before) || holdsSecret(after),
  });
}
