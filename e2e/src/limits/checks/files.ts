// What is too large to record or to commit isn't refused: it is left out, and named.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { readdirSync, readFileSync, statSync, truncateSync } from 'node:fs';
import { join } from 'node:path';
import { type FileChange, LIMITS, required } from '@coppice/protocol';
import type { FakeToolCall } from '@coppice/testing';
import { commitFiles, git, putFiles } from '../../support/project';
import { assertSame, MB, type Trial } from '../trial';

const FILE_BYTES = 16 * MB;
const CALL_BYTES = 128 * MB;
const UNTRACKED_BYTES = 1024 * MB;
const FOLDER_BYTES = 8 * 1024 * MB;
const LANDED_BYTES = 1024 * MB;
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

/** Each call is within its limit, and the rewind is of them all. Someone else has changed every file since. */
export async function checkLargeRewind(trial: Trial): Promise<void> {
  const names = Array.from({ length: 32 }, (_, index) => `${index}`);
  const filesOf = (start: string): Record<string, Buffer> =>
    Object.fromEntries(names.map((name) => [name, Buffer.alloc(FILE_BYTES, `\0${start}${name}`)]));
  const old = filesOf('old');
  const cwd = commitFiles(trial.newDirectory(), old);
  trial.model.callTools(names.map((name) => ({ name: 'bash', arguments: { command: `rm ${name}` } })));
  const sessionId = await trial.chat(['--cwd', cwd, 'Delete them']);
  putFiles(cwd, filesOf('theirs'));
  await trial.succeeds(['session', 'rewind', sessionId, 'start', '--apply', '--force']);
  for (const [name, content] of Object.entries(old)) assertSame(readFileSync(join(cwd, name)), content);
}

export async function checkForkedFiles(trial: Trial): Promise<void> {
  const names = Array.from({ length: LIMITS.forkedFilesBytes / FILE_BYTES }, (_, index) => `${index}`);
  const old = Object.fromEntries(names.map((name) => [name, Buffer.alloc(FILE_BYTES, `\0${name}`)]));
  const cwd = commitFiles(trial.newDirectory(), { ...old, more: 'x' });
  const removal = (name: string): FakeToolCall => ({ name: 'bash', arguments: { command: `rm ${name}` } });
  trial.model.callTools(names.map(removal));
  const sessionId = await trial.chat(['--cwd', cwd, 'Delete them']);
  const fork = ['session', 'fork', sessionId, '--worktree', '--at', '1'];
  const { sessionId: forkId } = await trial.succeeds(fork);
  const { worktree } = await trial.succeeds(['session', 'show', String(forkId)]);
  for (const [name, content] of Object.entries(old))
    assertSame(readFileSync(join((worktree as { path: string }).path, name)), content);
  trial.model.callTools([removal('more')]);
  await trial.chat(['--session', sessionId, 'And that']);
  await trial.isRefused(`${LIMITS.forkedFilesBytes / MB} MB`, fork);
}

/** Git keeps identical files once, and nothing for a change of mode. Each still takes memory to record. */
export async function checkCopies(trial: Trial): Promise<void> {
  const make = `truncate --size ${FILE_BYTES} $(seq 32)`;
  const { cwd, changes } = await runCommand(trial, make);
  const { fileChanges } = await trial.resultOf('bash', { command: 'chmod 600 out/*' }, ['--cwd', cwd]);
  for (const found of [changes, fileChanges])
    assert.deepEqual(
      found.map(({ unrecorded }) => unrecorded),
      ['over 128 MB changed in one call'],
    );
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

export async function checkTrackedBytes(trial: Trial): Promise<void> {
  const changesIn = async (extra: string): Promise<string[]> => {
    const cwd = trial.newDirectory();
    const names = Array.from({ length: FOLDER_BYTES / FILE_BYTES }, (_, index) => `${index}`);
    commitFiles(cwd, { ...Object.fromEntries(names.map((name) => [name, ''])), extra });
    // This spares the project's own git from reading them.
    git(cwd, 'update-index', '--assume-unchanged', ...names);
    for (const name of names) truncateSync(join(cwd, name), FILE_BYTES);
    const { fileChanges } = await trial.resultOf('bash', { command: 'touch made' }, ['--cwd', cwd]);
    return fileChanges.map(({ path, unrecorded }) => unrecorded || path);
  };
  assert.deepEqual(await changesIn('a'), ['the files have over 8 GB']);
  assert.deepEqual(await changesIn(''), ['made']);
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
  const { source, sessionId, cwd } = await startWorktree(trial, { kept: '' });
  const largest = randomBytes(NEW_FILE_BYTES);
  putFiles(cwd, { largest, over: Buffer.alloc(NEW_FILE_BYTES + 1) });
  const landing = await trial.succeeds(['session', 'land', sessionId, '--apply']);
  assert.match(JSON.stringify(landing['leftOut']), new RegExp(`"over".*over ${NEW_FILE_BYTES / MB} MB`));
  assert.deepEqual(readdirSync(source).sort(), ['.git', 'kept', 'largest']);
  assertSame(readFileSync(join(source, 'largest')), largest);
}

export async function checkAttempts(trial: Trial): Promise<void> {
  const cwd = commitFiles(trial.newDirectory(), { kept: '' });
  const chat = (count: number): string[] => ['chat', '--cwd', cwd, '--attempts', `${count}`, 'Try'];
  const { attempts } = await trial.succeeds(chat(LIMITS.attempts));
  assert.deepEqual(
    (attempts as { outcome: string }[]).map(({ outcome }) => outcome),
    Array<string>(LIMITS.attempts).fill('completed'),
  );
  await trial.isRefused(`${LIMITS.attempts}`, chat(LIMITS.attempts + 1));
}

export async function checkLanding(trial: Trial): Promise<void> {
  // It begins as text, so its first bytes don't rule out a diff.
  const text = 'a line\n'.repeat(2000);
  const { source, sessionId, cwd } = await startWorktree(trial, { large: text });
  const land = ['session', 'land', sessionId, '--apply'];
  truncateSync(join(cwd, 'large'), LANDED_BYTES + 1);
  const { exitCode, stderr } = await trial.run(land);
  assert.deepEqual([exitCode, statSync(join(source, 'large')).size], [1, text.length]);
  assert.match(stderr, /large is over the limit of 1 GB/);
  truncateSync(join(cwd, 'large'), LANDED_BYTES);
  await trial.succeeds(land);
  assert.equal(statSync(join(source, 'large')).size, LANDED_BYTES);
}

async function startWorktree(
  trial: Trial,
  files: Record<string, string>,
): Promise<{ source: string; sessionId: string; cwd: string }> {
  const source = commitFiles(trial.newDirectory(), files);
  const sessionId = await trial.chat(['--cwd', source, '--worktree', 'Begin']);
  const { cwd } = await trial.succeeds(['session', 'show', sessionId]);
  return { source, sessionId, cwd: String(cwd) };
}
