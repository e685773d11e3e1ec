import assert from 'node:assert/strict';
import { mkdirSync, readdirSync, readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { type ToolResult, ToolStatus } from '@coppice/protocol';
import { eventually } from '../../support/eventually';
import { putFiles } from '../../support/project';
import { assertEnded, filled, MB, type Trial } from '../trial';

const SEARCHED_ENTRIES = 20_000;
const READ_LINES = 2000;
const EDITED_BYTES = 16 * MB;
const SEARCHED_BYTES = 64 * MB;
const COMMAND_BYTES = 100 * 1024;
const JOBS = 16;
const COPY_BYTES = 256 * MB;
const COPIED_FILE_BYTES = 128 * 1024;
const GUARDED_FOLDERS = 10_000;

export async function checkSearchApproval(trial: Trial): Promise<void> {
  trial.configure({ approval: 'ask-command' });
  const rules = { allow: [{ tool: 'bash', command: 'grep' }] };
  writeFileSync(join(trial.cluster.home, 'profiles', trial.profile, 'approvals.yml'), JSON.stringify(rules));
  const cwd = trial.newDirectory();
  for (let name = 0; name < SEARCHED_ENTRIES; name++)
    writeFileSync(join(cwd, `${name}`), name ? '' : 'needle');
  const search = (): Promise<ToolResult> =>
    trial.resultOf('bash', { command: 'grep -r needle .' }, ['--cwd', cwd, '--unattended']);
  assertEnded(await search(), ToolStatus.OK, /0:needle/);
  writeFileSync(join(cwd, 'one-more'), '');
  assertEnded(await search(), ToolStatus.DENIED, /too large to check/);
}

export async function checkTools(trial: Trial): Promise<void> {
  await trial.save('lines', `${'a\n'.repeat(READ_LINES - 1)}last\nover\n`);
  const { text } = await trial.resultOf('read', { path: 'lines' });
  assert.deepEqual([/\blast$/m.test(text), /\bover$/m.test(text)], [true, false]);

  const withNeedle = (bytes: number): Promise<string> =>
    trial.save('large', `needle\n${filled('some hay\n', bytes - 7)}`);
  const edit = async (bytes: number): Promise<ToolResult> => {
    const path = await withNeedle(bytes);
    return trial.resultOf('edit', { path, edits: [{ oldText: 'needle', newText: 'thread' }] });
  };
  assertEnded(await edit(EDITED_BYTES), ToolStatus.OK, /thread/);
  assertEnded(await edit(EDITED_BYTES + 1), ToolStatus.ERROR, /limit of 16777216/);

  const grep = async (bytes: number): Promise<boolean> => {
    await withNeedle(bytes);
    return /large.*needle/s.test((await trial.resultOf('grep', { pattern: 'needle' })).text);
  };
  assert.deepEqual([await grep(SEARCHED_BYTES), await grep(SEARCHED_BYTES + 1)], [true, false]);

  const run = (bytes: number): Promise<ToolResult> =>
    trial.resultOf('bash', { command: `${filled('#', bytes - 10)}\necho Done` });
  assertEnded(await run(COMMAND_BYTES), ToolStatus.OK, /^Done/);
  assertEnded(await run(COMMAND_BYTES + 1), ToolStatus.ERROR, /limit of 102400 bytes/);

  trial.model.callTools(
    Array.from({ length: JOBS + 1 }, (_, index) => ({
      name: 'bash',
      arguments: { command: `sleep ${600 + index}`, background: true },
    })),
  );
  const thread = await trial.thread(await trial.chat(['Start them']));
  assert.deepEqual(
    thread.flatMap((kind) => (kind.$case === 'toolResult' ? kind.toolResult.status : [])),
    [...Array<ToolStatus>(JOBS).fill(ToolStatus.OK), ToolStatus.ERROR],
  );
}

/** The copy has no name, so it is found among the host's open files. */
export async function checkSearchCopy(trial: Trial): Promise<void> {
  const cwd = trial.newDirectory();
  const count = COPY_BYTES / COPIED_FILE_BYTES + 1;
  const text = `${filled('some hay\n', COPIED_FILE_BYTES - 12)}\n`;
  for (let name = 0; name < count; name++)
    writeFileSync(join(cwd, `${name}`), `${text}${name % 256 ? 'more of it' : 'the needle'}\n`);
  const [pid] = trial.cluster.pids(trial.cluster.mode === 'stack' ? 'workspace-host' : 'gateway');
  const sizeIfCopy = (name: string): number => {
    const path = `/proc/${pid}/fd/${name}`;
    try {
      return /coppice-[\da-f-]{36} \(deleted\)$/.test(readlinkSync(path)) ? statSync(path).size : 0;
    } catch {
      return 0;
    }
  };
  const copyBytes = (): number => Math.max(...readdirSync(`/proc/${pid}/fd`).map(sizeIfCopy));
  const search = async (): Promise<void> => {
    const found = await trial.resultOf('grep', { pattern: 'needle' }, ['--cwd', cwd]);
    assert.equal(found.text.match(/the needle/g)?.length, Math.ceil(count / 256));
  };
  await eventually(() => search().then(() => copyBytes() >= COPY_BYTES));
  await search();
  assert.equal(copyBytes(), COPY_BYTES);
}

export async function checkGuardedFolders(trial: Trial): Promise<void> {
  trial.configure({ approval: 'sandbox' });
  const contentsAfterWrites = async (folders: number): Promise<string[]> => {
    const cwd = trial.newDirectory();
    // The project's own folder and the deep one count too.
    for (let name = 0; name < folders - 2; name++) mkdirSync(join(cwd, `${name}`));
    const paths = ['0/.envrc', '0/deep/.envrc'];
    putFiles(cwd, Object.fromEntries(paths.map((path) => [path, 'old'])));
    putFiles(cwd, { 'write.sh': `for path in ${paths.join(' ')}; do printf new > $path; done; echo Done` });
    const result = await trial.resultOf('bash', { command: 'sh write.sh' }, ['--cwd', cwd, '--unattended']);
    assertEnded(result, ToolStatus.OK, /Done/);
    return paths.map((path) => readFileSync(join(cwd, path), 'utf8'));
  };
  assert.deepEqual(await contentsAfterWrites(GUARDED_FOLDERS), ['old', 'old']);
  assert.deepEqual(await contentsAfterWrites(GUARDED_FOLDERS + 1), ['old', 'new']);
}
