// The host's part of a rewind. The runner decides what each file should be.
import { stat } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Environment } from '@coppice/profile';
import {
  type CountCommitsRequest,
  describeError,
  type DiffRecordedFileRequest,
  type ReadRecordedFileRequest,
  ReadRecordedFileResponse,
  type ReplaceRecordedFileRequest,
  required,
} from '@coppice/protocol';
import { maskedDiff, Masker } from '@coppice/tools';
import { COPPICE_EMAIL, Git } from '../git/git';
import { withoutProgramsIn } from '../git/read-only';
import type { Project } from '../project/environment';
import { resolveDirectory, unlessMissing } from './place';
import { RecordedFile, versionOfFile } from './restore-file';

export async function readRecordedFile({
  cwd,
  path,
  contentUnlessVersion,
}: ReadRecordedFileRequest): Promise<ReadRecordedFileResponse> {
  const recorded = new RecordedFile(await resolveDirectory(cwd), path);
  const { name } = recorded;
  try {
    const file = await recorded.read();
    const version = versionOfFile(file);
    const isWanted = contentUnlessVersion !== undefined && version !== contentUnlessVersion;
    const missingFolders = file ? 0 : await recorded.countMissingFolders();
    return ReadRecordedFileResponse.create({
      name,
      version,
      file: isWanted ? file : undefined,
      missingFolders,
      mode: file?.mode,
    });
  } catch (error) {
    const isEmptyFolder = await recorded.isEmptyFolder();
    return ReadRecordedFileResponse.create({ name, failure: describeError(error), isEmptyFolder });
  }
}

export async function diffRecordedFile(
  project: Project,
  { path, wanted, isInTheWay }: DiffRecordedFileRequest,
): Promise<string> {
  const recorded = new RecordedFile(await resolveDirectory(project.cwd), path);
  const file = isInTheWay ? undefined : await recorded.read();
  return maskedDiff(
    new Masker(await project.secrets()),
    recorded.name,
    file?.content,
    wanted && Buffer.from(wanted),
  );
}

/** `aroundWrite` gets the file's new version, by its absolute path. */
export async function replaceRecordedFile(
  { cwd, path, wanted: given, ...replacement }: ReplaceRecordedFileRequest,
  aroundWrite: (writes: Map<string, string>, work: () => Promise<void>) => Promise<void>,
): Promise<void> {
  const recorded = new RecordedFile(await resolveDirectory(cwd), path);
  const wanted = given && { ...given, content: Buffer.from(given.content) };
  await aroundWrite(new Map([[recorded.path, versionOfFile(wanted)]]), () =>
    recorded.replace({ ...replacement, wanted }),
  );
}

export async function countCommits({ cwd, since }: CountCommitsRequest, env: Environment): Promise<number> {
  const sinceMs = required(since, 'the time').getTime();
  const git = Git.in(cwd, withoutProgramsIn([cwd], env));
  try {
    const second = Math.floor(sinceMs / 1000);
    const listing = ['rev-list', `--max-age=${second}`, '--format=%H %ct %ce', 'HEAD', '--'];
    const lines = (await git.text(listing)).split('\n').filter((_, index) => index % 2 === 1);
    let count = 0;
    for (const [id = '', time, email] of lines.map((line) => line.split(' '))) {
      if (email !== COPPICE_EMAIL && (Number(time) > second || (await writtenAtMs(git, id)) >= sinceMs))
        count++;
    }
    return count;
  } catch {
    // It is no repository, or has no commit.
    return 0;
  }
}

/** A commit's own time is in whole seconds, and its file's is exact. 0 once it has been packed. */
async function writtenAtMs(git: Git, id: string): Promise<number> {
  const path = await git.text(['rev-parse', '--git-path', `objects/${id.slice(0, 2)}/${id.slice(2)}`]);
  return (await unlessMissing(stat(resolve(git.cwd, path))))?.mtimeMs ?? 0;
}
