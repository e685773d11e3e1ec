import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { hasErrorCode } from '../files/place';
import type { CallScope } from '../toolbox-contract';
import type { GitCommand } from './options';

type Environment = CallScope['env'];

/** Each setting by which these commands could run a program or write, whoever has set it. */
const SETTINGS = [
  'core.fsmonitor=',
  'core.hooksPath=/dev/null',
  'diff.autoRefreshIndex=false',
  'log.diffMerges=separate',
  'log.showSignature=false',
  'gpg.program=/dev/null',
  'gpg.openpgp.program=/dev/null',
  'gpg.x509.program=/dev/null',
  'gpg.ssh.program=/dev/null',
  'status.submoduleSummary=false',
  'maintenance.auto=false',
  'color.ui=false',
  'core.quotePath=false',
];

/** Git would look into a submodule's files under the submodule's own settings. */
const NO_SUBMODULES = '--ignore-submodules=dirty';
const PLAIN_DIFF = ['--no-ext-diff', '--no-textconv', '--no-color', '--submodule=short', NO_SUBMODULES];
const FIXED_OPTIONS: Record<GitCommand, readonly string[]> = {
  status: [NO_SUBMODULES],
  log: PLAIN_DIFF,
  diff: PLAIN_DIFF,
  show: PLAIN_DIFF,
  blame: ['--no-textconv'],
};

export interface ReadOnlyGit {
  readonly env: Environment;
  /** Whether the directory is the top of its work tree. */
  readonly atTop: boolean;
  argv(command: GitCommand, args: readonly string[]): string[];
}

export async function openReadOnlyGit(
  cwd: string,
  given: Environment,
  signal: AbortSignal,
): Promise<ReadOnlyGit> {
  const env = readOnlyEnvironment(given);
  async function ask(...args: string[]): Promise<string> {
    try {
      const options = { cwd, env, signal, timeout: 30_000, killSignal: 'SIGKILL' } as const;
      return (await promisify(execFile)('git', args, options)).stdout;
    } catch (error) {
      const missing = hasErrorCode(error, 'ENOENT');
      const reason = missing
        ? "git isn't on the runner's PATH."
        : (error as { stderr?: string }).stderr?.trim();
      throw new Error(reason || `git didn't answer in ${cwd}.`, { cause: error });
    }
  }
  const [prefix, keys] = await Promise.all([
    ask('rev-parse', '--show-prefix'),
    ask('config', '--list', '--name-only', '-z'),
  ]);
  const settings = [...SETTINGS, ...disabledFilters(keys.split('\0'))].flatMap((setting) => ['-c', setting]);
  return {
    env,
    atTop: prefix.trim() === '',
    argv: (command, args) => ['git', '--no-pager', ...settings, command, ...FIXED_OPTIONS[command], ...args],
  };
}

/** status, diff and blame pass files through their filters, and git has no switch for all of them. */
function disabledFilters(keys: readonly string[]): string[] {
  return keys
    .filter((key) => /^filter\..*\.(clean|smudge|process|required)$/s.test(key))
    .map((key) => {
      if (/[=\uFFFD]/.test(key)) throw new Error(`The git setting ${key} can't be turned off. Use bash.`);
      return `${key}=`;
    });
}

function readOnlyEnvironment(env: Environment): Environment {
  const harmless = /^(?!GIT_)|^GIT_CONFIG_|^GIT_CEILING_DIRECTORIES$/;
  return {
    ...Object.fromEntries(Object.entries(env).filter(([name]) => harmless.test(name))),
    GIT_OPTIONAL_LOCKS: '0',
    // A partial clone would fetch what it lacks. Before version 2.45, only the lack of a protocol stops that.
    GIT_NO_LAZY_FETCH: '1',
    GIT_ALLOW_PROTOCOL: 'none',
    GIT_TRACE2: '0',
    GIT_TRACE2_EVENT: '0',
    GIT_TRACE2_PERF: '0',
  };
}
