// What is too large to record or to commit isn't refused: it is left out, and named.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { type FileChange, LIMITS, required } from '@coppice/protocol';
import { commitFiles, putFiles } from '../../support/project';
import { assertSame, MB, type Trial } from '../trial';

const FILE_BYTES = 16 * MB;
const CALL_BYTES = 128 * MB;
const UNTRACKED_BYTES = 1024 * MB;
const FOLDER_FILES = 300_000;
const NEW_FILE_BYTES = 100 * MB;
const PREVIEW_BYTES = 400 * 1024;

export async function checkChanges(trial: Trial): Promise<void> {
  const count = CALL_BYTES / FILE_BYTES;
  const large = `for name in $(seq ${count}); do head -c ${FILE_BYTES} /dev/urandom > $name; done`;
  const many = `seq ${LIMITS.filesPerRewind} | while read name; do echo $name > $name; done`;
  await isRecordedAndRewound(trial, large, count);
  await isRecordedAndRewound(trial, many, LIMITS.filesPerRewind);
  for (const [command, limit] of [
    [`head -c ${FILE_BYTES + 1} /dev/urandom > large`, `over ${FILE_BYTES / MB} MB`],
    [`${large}; echo > more`, `over ${CALL_BYTES / MB} MB`],
    [`${many}; echo > more`, `over ${LIMITS.filesPerRewind} files`],
  ] as const) {
    const { changes } = await runCommand(trial, command);
    assert.equal(changes.length, 1);
    assert.ok(changes[0]?.unrecorded.includes(limit), `The record doesn't name ${limit}.`);
  }
}

export async function checkRewindPreview(trial: Trial): Promise<void> {
  /** The sizes of the diffs of four files that have one line each. The last line is longer by `extraBytes`. */
  const preview = async (lineBytes: number, extraBytes = 0): Promise<number[]> => {
    const lines = [0, 0, 0, extraBytes].map(
      (extra, name) => `printf '%${lineBytes + extra}s\\n' x > ${name}`,
    );
    const { sessionId } = await runCommand(trial, lines.join('; '));
    const { files } = await trial.succeeds(['session', 'rewind', sessionId, 'start']);
    return (files as { diff: string }[]).map(({ diff }) => Buffer.byteLength(diff));
  };
  const quarter = PREVIEW_BYTES / 4;
  const overheadBytes = required((await preview(1))[0], 'a diff') - 1;
  assert.deepEqual(await preview(quarter - overheadBytes), [quarter, quarter, quarter, quarter]);
  assert.deepEqual(await preview(quarter - overheadBytes, 1), [quarter, quarter, quarter, 0]);
}

/** Both are given up before any file is read. */
export async function checkHugeFolder(trial: Trial): Promise<void> {
  for (const [command, limit] of [
    [`truncate --size ${FILE_BYTES} $(seq ${UNTRACKED_BYTES / FILE_BYTES + 1})`, 'over 1 GB'],
    [`seq ${FOLDER_FILES + 1} | xargs touch`, 'over 300,000 files'],
  ] as const) {
    const { changes } = await runCommand(trial, command);
    assert.match(changes.map(({ unrecorded }) => unrecorded).join(), new RegExp(limit));
  }
}

async function isRecordedAndRewound(trial: Trial, command: string, files: number): Promise<void> {
  const { sessionId, cwd, changes } = await runCommand(trial, command);
  assert.equal(changes.filter(({ after }) => after).length, files);
  const { path, after } = required(changes.at(-1), 'a change');
  assertSame(await trial.readBlobs(sessionId, [after]), readFileSync(join(cwd, path)));
  // The command may take so long that its changes are in doubt.
  await trial.succeeds(['session', 'rewind', sessionId, 'start', '--apply', '--force']);
  assert.deepEqual(readdirSync(join(cwd, 'out')), ['kept']);
}

/** In the folder `out` of a new repository. */
async function runCommand(
  trial: Trial,
  command: string,
): Promise<{ sessionId: string; cwd: string; changes: FileChange[] }> {
  const cwd = commitFiles(trial.newDirectory(), { 'out/kept': '' });
  trial.model.callTools([{ name: 'bash', arguments: { command: `cd out; ${command}` } }]);
  const sessionId = await trial.chat(['--cwd', cwd, 'Make the files']);
  const result = (await trial.thread(sessionId)).find((kind) => kind.$case === 'toolResult');
  return { sessionId, cwd, changes: required(result, 'the result').toolResult.fileChanges };
}

export async function checkWorktree(trial: Trial): Promise<void> {
  const source = commitFiles(trial.newDirectory(), { kept: '' });
  const sessionId = await trial.chat(['--cwd', source, '--worktree', 'Begin']);
  const { cwd } = await trial.succeeds(['session', 'show', sessionId]);
  const largest = randomBytes(NEW_FILE_BYTES);
  putFiles(String(cwd), { largest, over: Buffer.alloc(NEW_FILE_BYTES + 1) });
  const landing = await trial.succeeds(['session', 'land', sessionId, '--apply']);
  assert.match(JSON.stringify(landing['leftOut']), new RegExp(`"over".*over ${NEW_FILE_BYTES / MB} MB`));
  assert.deepEqual(readdirSync(source).sort(), ['.git', 'kept', 'largest']);
  assertSame(readFileSync(join(source, 'largest')), largest);
}
