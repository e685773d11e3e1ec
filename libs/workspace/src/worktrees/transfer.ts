// Changes several files of a checkout, all or none. Both versions of each are on disk before the first is written, so
// the work can be finished after a crash, and taken back if one file can't be written.
import { readFileSync } from 'node:fs';
import { readdir, rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type BlobRef, describeError, FileChange } from '@coppice/protocol';
import { changesMode, nestsWith, versionAfter, versionBefore } from '@coppice/thread';
import { unlessMissing } from '../files/place';
import { sha256Of } from '../files/regular-file';
import { RecordedFile, versionOfFile } from '../files/restore-file';
import { saveFile } from '../files/save-file';

/** A tracked file can be larger than any that Coppice commits as new. */
export const MAX_TRANSFERRED_BYTES = 1024 * 1024 * 1024;

/** Versions of files, by their hashes. */
export class VersionFolder {
  constructor(readonly path: string) {}

  readonly save = async (content: Buffer): Promise<BlobRef> => {
    const sha256 = sha256Of(content);
    await saveFile(join(this.path, sha256), content);
    return { sha256, sizeBytes: content.length };
  };

  readonly read = ({ sha256 }: BlobRef): Buffer => readFileSync(join(this.path, sha256));

  async keepOnly(changes: readonly FileChange[]): Promise<void> {
    const kept = new Set(changes.flatMap(({ before, after }) => [before?.sha256, after?.sha256]));
    for (const name of (await unlessMissing(readdir(this.path))) ?? [])
      if (!kept.has(name)) await rm(join(this.path, name), { force: true });
  }
}

/** Thrown once the files are as they were. */
export class TransferRefused extends Error {}

export function reversed(change: FileChange): FileChange {
  const { path, before, after, mode, afterMode = mode, beforeIsLink, afterIsLink } = change;
  return FileChange.create({
    ...{ path, before: after, after: before, beforeIsLink: afterIsLink, afterIsLink: beforeIsLink },
    ...{
      mode: afterMode,
      afterMode: before && !beforeIsLink && (!after || afterMode !== mode) ? mode : undefined,
    },
  });
}

/** A file that has its new version already is left as it is, so this can be repeated. */
export async function transferFiles(
  top: string,
  changes: readonly FileChange[],
  versions: VersionFolder,
  id: string,
): Promise<void> {
  const write = (change: FileChange): Promise<void> => {
    const { path, after, afterIsLink: isLink, mode, afterMode = mode } = change;
    return new RecordedFile(top, path, MAX_TRANSFERRED_BYTES).replace({
      expectedVersion: versionBefore(change),
      wanted: after && { content: versions.read(after), mode: afterMode, isLink },
      setsMode: changesMode(change),
      writeId: id,
      // Folders that become empty are removed, as git does.
      madeFolders: Infinity,
    });
  };
  for (const change of deletionsFirst(changes)) {
    await write(change).catch(async (cause: unknown) => {
      const stuck: string[] = [];
      for (const back of deletionsFirst(changes.map(reversed)))
        await write(back).catch(async () => {
          if (await hasVersion(top, back.path, versionBefore(back))) stuck.push(back.path);
        });
      const reason = `${change.path} couldn't be written. ${describeError(cause)}`;
      if (stuck.length === 0) throw new TransferRefused(`${reason} No file was changed.`, { cause });
      throw new Error(
        `${reason} Nor could these be put back: ${stuck.join(', ')}. Mend that, and try again.`,
        { cause },
      );
    });
  }
}

/** The paths of the changes whose files are neither as before nor as after them. */
export async function findChangedSince(top: string, changes: readonly FileChange[]): Promise<string[]> {
  const nestsWithDeleted = nestsWith(changes.filter(({ after }) => !after).map(({ path }) => path));
  const paths: string[] = [];
  for (const change of changes) {
    const { path, before } = change;
    const tradesPlaces = !before && nestsWithDeleted(path);
    const isKnown = await hasVersion(top, path, versionBefore(change), versionAfter(change));
    if (!isKnown && !tradesPlaces) paths.push(path);
  }
  return paths;
}

async function hasVersion(top: string, path: string, ...versions: string[]): Promise<boolean> {
  const version = await new RecordedFile(top, path, MAX_TRANSFERRED_BYTES)
    .read()
    .then(versionOfFile, () => undefined);
  return version !== undefined && versions.includes(version);
}

function deletionsFirst(changes: readonly FileChange[]): FileChange[] {
  return [...changes.filter(({ after }) => !after), ...changes.filter(({ after }) => after)];
}
