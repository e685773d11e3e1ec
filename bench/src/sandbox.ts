import { execFile } from 'node:child_process';
import { mkdirSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { promisify } from 'node:util';
import { ApprovalMode, ToolStatus } from '@coppice/protocol';
import { Toolbox } from '@coppice/workspace/toolbox';
import { timeOf, timeSideBySide } from './measure';
import { printTable, showMs, showRatio, showTiming } from './report';

const FILES = 20_000;
const FILES_A_FOLDER = 10;
/** Of a bare bubblewrap's time. */
const MAX_EXTRA = 2;
/** As a developer has them, so that the sandbox has things to hide and to guard. */
const HOME_FILES = [
  '.ssh/config',
  '.aws/config',
  '.npmrc',
  '.netrc',
  '.bash_history',
  '.config/gh/hosts.yml',
  '.coppice/token',
];
const GUARDED_FILES = ['.husky/pre-commit', '.vscode/settings.json', '.npmrc', 'src/0/.envrc'];

const run = promisify(execFile);

/** A whole call of `bash`, from its judgement to its result, in this process. */
export async function benchSandbox(): Promise<void> {
  const home = realpathSync(mkdtempSync(join(tmpdir(), 'coppice-bench-')));
  const cwd = join(home, 'project');
  const sources = Array.from(
    { length: FILES },
    (_, n) => `src/${n % 50}/${Math.floor(n / 50 / FILES_A_FOLDER)}/${n}.ts`,
  );
  for (const path of [
    ...HOME_FILES.map((name) => join(home, name)),
    ...[...GUARDED_FILES, ...sources].map((name) => join(cwd, name)),
  ]) {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, 'text\n');
  }
  await run('git', ['init', '-q'], { cwd });
  const env = { PATH: process.env.PATH, HOME: home };
  const toolbox = new Toolbox(env);
  const unused = (): Promise<never> => Promise.reject(new Error('`true` needs none of this.'));

  async function runTrue(mode: ApprovalMode): Promise<void> {
    const prepared = await toolbox.prepare(
      { id: 'call', name: 'bash', arguments: '{"command":"true"}' },
      {
        ...{ sessionId: 'session', runId: 'run', cwd, env, secrets: [], tools: undefined, seenFiles: [] },
        policy: { mode, allow: [], deny: [] },
        sandboxWritable: [],
        ownPaths: [join(home, '.coppice')],
        mcp: { tools: [], launchOf: unused },
      },
    );
    const io = {
      signal: new AbortController().signal,
      onOutput: () => undefined,
      ask: unused,
      saveBlob: unused,
      recordChanges: unused,
    };
    const result = prepared.kind === 'runnable' ? await prepared.run?.(io) : undefined;
    if (result?.status !== ToolStatus.OK) throw new Error(`The command failed: ${result?.text}`);
  }

  try {
    await toolbox.sandbox.problem();
    const firstMs = await timeOf(() => runTrue(ApprovalMode.SANDBOX));
    const { bare, outside, inside } = await timeSideBySide(
      {
        bare: () =>
          run('bwrap', ['--ro-bind', '/', '/', '--dev', '/dev', '--proc', '/proc', '--unshare-all', 'true']),
        outside: () => runTrue(ApprovalMode.AUTO),
        inside: () => runTrue(ApprovalMode.SANDBOX),
      },
      { rounds: 100, warmUpRounds: 10 },
    );
    const extra = (inside.medianMs - outside.medianMs) / bare.medianMs;
    printTable(`The command \`true\`, in a repository of ${FILES} files`, [
      ['Bare bubblewrap', 'Unsandboxed', 'Sandboxed', 'The difference, against bare', "A session's first"],
      [showTiming(bare), showTiming(outside), showTiming(inside), showRatio(extra), showMs(firstMs)],
    ]);
    if (extra > MAX_EXTRA) process.exitCode = 1;
  } finally {
    await toolbox.close();
    rmSync(home, { recursive: true });
  }
}
