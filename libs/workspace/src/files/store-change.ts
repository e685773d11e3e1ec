import { type BlobRef, FileChange } from '@coppice/protocol';
import type { Masker } from '@coppice/tools';
import { MAX_FILE_BYTES } from './regular-file';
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
  // A landing's file may be too large for a string, so it isn't searched.
  const holdsSecret = (version: FileVersion | undefined): boolean =>
    version !== undefined &&
    (version.content.length > MAX_FILE_BYTES || masker.find(version.content.toString()).length > 0);
  const saved = before && (await save(before.content));
  const hasNewContent = after !== undefined && !before?.content.equals(after.content);
  return FileChange.create({
    path,
    before: saved,
    after: hasNewContent ? await save(after.content) : after && saved,
    mode: before?.mode,
    afterMode: after && !after.isLink && after.mode !== before?.mode ? after.mode : undefined,
    beforeIsLink: before?.isLink,
    afterIsLink: after?.isLink,
    newFolders,
    mayHoldSecret: holdsSecret(before) || (hasNewContent && holdsSecret(after)),
  });
}
