// The sandbox's own folders, and the variables that send programs to them.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, lstatSync, readdirSync } from 'node:fs';
import { lstat, mkdir, realpath, rm, stat, symlink, utimes, writeFile } from 'node:fs/promises';
import { basename, isAbsolute, join } from 'node:path';
import { promisify } from 'node:util';
import { type Environment, userDir } from '@coppice/profile';
import { listFolder } from './folder-index';
import { gitSetting } from '../process/unattended';

const DAY_MS = 24 * 60 * 60 * 1000;
const KEEP_UNUSED_MS = { tmp: 7 * DAY_MS, caches: 30 * DAY_MS };

/** The programs that don't go by XDG_CACHE_HOME, or that the user may have sent elsewhere. */
const CACHES = {
  XDG_CACHE_HOME: 'xdg',
  npm_config_cache: 'npm',
  // npm warns of this name at each run, and on Linux node-gyp goes by XDG_CACHE_HOME.
  ...(process.platform === 'darwin' && { npm_config_devdir: 'node-gyp' }),
  YARN_CACHE_FOLDER: 'yarn',
  YARN_GLOBAL_FOLDER: 'yarn-global',
  BUN_INSTALL_CACHE_DIR: 'bun',
  DENO_DIR: 'deno',
  PIP_CACHE_DIR: 'pip',
  UV_CACHE_DIR: 'uv',
  CARGO_HOME: 'cargo',
  GOCACHE: 'go-build',
  GOMODCACHE: 'go-mod',
  GRADLE_USER_HOME: 'gradle',
  NUGET_PACKAGES: 'nuget',
  COMPOSER_CACHE_DIR: 'composer',
  CCACHE_DIR: 'ccache',
};

/** What the user has installed in their own cache, which commands go on reading there. */
const INSTALLED = {
  PLAYWRIGHT_BROWSERS_PATH: 'ms-playwright',
  CYPRESS_CACHE_FOLDER: 'Cypress',
  COREPACK_HOME: 'node/corepack',
  POETRY_VIRTUALENVS_PATH: 'pypoetry/virtualenvs',
};

/** Update checks and telemetry would each stop a command to ask for a domain. */
const NO_TELEMETRY = {
  npm_config_update_notifier: 'false',
  NO_UPDATE_NOTIFIER: '1',
  PIP_DISABLE_PIP_VERSION_CHECK: '1',
  DO_NOT_TRACK: '1',
  NEXT_TELEMETRY_DISABLED: '1',
  DOTNET_CLI_TELEMETRY_OPTOUT: '1',
  CHECKPOINT_DISABLE: '1',
};

export interface SessionFolders {
  /** It holds those of all sessions. All four are after symlinks. */
  readonly root: string;
  readonly tmp: string;
  /** One for each project, so that no project's command can spoil another's packages. */
  readonly caches: string;
  /** Coppice's index of changes, which holds copies of every project's files. */
  readonly changes: string;
}

/** They are outside Coppice's home, which a host may not have, and which is hidden and backed up. */
export class SandboxFolders {
  readonly #root: string;
  readonly #changes: string;

  constructor(hostEnv: Environment) {
    this.#root = join(userCache(hostEnv), 'coppice-sandbox');
    this.#changes = join(userCache(hostEnv), 'coppice', 'changes');
  }

  /** For what commands made and may not keep. Nothing here is ever deleted. */
  get movedOut(): string {
    return join(this.#root, 'moved-out');
  }

  async makeRoot(): Promise<string> {
    await mkdir(this.#root, { recursive: true, mode: 0o700 });
    return realpath(this.#root);
  }

  async of(sessionId: string, project: string): Promise<SessionFolders> {
    const root = await this.makeRoot();
    const tmp = join(root, 'tmp', shortHash(sessionId));
    const caches = join(root, 'caches', shortHash(project));
    const now = new Date();
    await Promise.all(
      [tmp, caches].map(async (folder) => {
        await mkdir(folder, { recursive: true });
        await utimes(folder, now, now);
      }),
    );
    // Only what exists can be hidden, and a job may outlast the index's first use.
    await mkdir(this.#changes, { recursive: true, mode: 0o700 });
    return { root, tmp, caches, changes: await realpath(this.#changes) };
  }

  removeTmp(sessionId: string): Promise<void> {
    return remove(join(this.#root, 'tmp', shortHash(sessionId)));
  }

  async removeUnused(): Promise<void> {
    for (const [kind, keepMs] of Object.entries(KEEP_UNUSED_MS)) {
      for (const { path } of await listFolder(join(this.#root, kind)))
        if (Date.now() - (await stat(path)).mtimeMs > keepMs) await remove(path);
    }
  }
}

/** The session's variables, with its caches and its temporary folder in place of the user's. */
export async function withOwnFolders(env: Environment, caches: string, tmp: string): Promise<Environment> {
  const installed = Object.entries(INSTALLED)
    .map(([name, folder]) => [name, join(userCache(env), folder)] as const)
    .filter(([, folder]) => existsSync(folder));
  const moved = Object.entries(CACHES).map(([name, folder]) => [name, join(caches, folder)] as const);
  // npm reads its variables in either case.
  const kept = Object.entries(env).filter(([name]) => !(name.toLowerCase() in CACHES));
  const [pyenv] = await Promise.all([skipPyenvRehash(env, caches), linkCargoSettings(env, caches)]);
  return {
    ...NO_TELEMETRY,
    ...Object.fromEntries([...installed, ...kept, ...moved]),
    ...pyenv,
    // Even `git status` has LFS store a changed file, which it would do in `.git`.
    ...gitSetting(env, 'lfs.storage', join(caches, 'lfs')),
    MAVEN_OPTS: `${env['MAVEN_OPTS'] ?? ''} -Dmaven.repo.local=${join(caches, 'maven')}`.trim(),
    TMPDIR: tmp,
    TMP: tmp,
    TEMP: tmp,
  };
}

/** Cargo keeps its settings with its cache. Only a new folder gets the link: a command may have changed an old one. */
async function linkCargoSettings(env: Environment, caches: string): Promise<void> {
  const own = join(caches, CACHES.CARGO_HOME);
  const settings = join(env['CARGO_HOME'] || join(userDir(env), '.cargo'), 'config.toml');
  if (!existsSync(settings)) return;
  await mkdir(own).then(
    () => symlink(settings, join(own, 'config.toml')),
    () => undefined,
  );
}

/** After an install, pyenv's pip rewrites the user's shims, and fails if it can't. No install from here adds one. */
async function skipPyenvRehash(env: Environment, caches: string): Promise<Environment> {
  if (!env['PYENV_ROOT'] && !/pyenv\/shims/.test(env['PATH'] ?? '')) return {};
  const hooks = join(caches, 'pyenv.d');
  if (await mkdir(join(hooks, 'exec'), { recursive: true }).catch(() => undefined))
    await writeFile(join(hooks, 'exec/no-rehash.bash'), 'pyenv-rehash() { :; }; export -f pyenv-rehash\n', {
      flag: 'wx',
    }).catch(() => undefined);
  return { PYENV_HOOK_PATH: [hooks, env['PYENV_HOOK_PATH'] ?? []].flat().join(':') };
}

/**
 * The entry of the machine's /tmp that a path is in, if that is what a session means by it. Any other name there is
 * the session's own. An empty file or folder of the session's is only what a mount has left.
 */
export function machineTmpEntry(path: string, tmp: string): string | undefined {
  const name = /^\/tmp\/([^/]+)/.exec(path)?.[1];
  if (name === undefined || !existsSync(`/tmp/${name}`)) return undefined;
  const own = lstatSync(join(tmp, name), { throwIfNoEntry: false });
  const isUnused = !own || (own.isDirectory() ? readdirSync(join(tmp, name)).length === 0 : own.size === 0);
  return isUnused ? `/tmp/${name}` : undefined;
}

/** The session's own /tmp hides the machine's, but for what the command can't do without, or names. */
export async function machineTmpEntries(
  needed: readonly string[],
  named: readonly string[],
  tmp: string,
): Promise<string[]> {
  const entries = new Set(needed.flatMap((path) => /^\/tmp\/[^/]+/.exec(path)?.[0] ?? []));
  for (const entry of entries) {
    // A command may have put a symlink where bubblewrap is about to make a mount point.
    const own = join(tmp, basename(entry));
    if ((await lstat(own).catch(() => undefined))?.isDirectory() === false) await rm(own);
  }
  return [...new Set([...entries, ...named.flatMap((path) => machineTmpEntry(path, tmp) ?? [])])];
}

function userCache(env: Environment): string {
  const named = env['XDG_CACHE_HOME'] ?? '';
  return isAbsolute(named) ? named : join(userDir(env), '.cache');
}

/** Short, since a socket's path has a limit of about 100 bytes. */
function shortHash(text: string): string {
  return createHash('sha256').update(text).digest('hex').slice(0, 16);
}

/** Go makes its modules' folders read-only. */
async function remove(folder: string): Promise<void> {
  await rm(folder, { recursive: true, force: true }).catch(async () => {
    await promisify(execFile)('/bin/chmod', ['-R', 'u+rwX', folder]);
    await rm(folder, { recursive: true, force: true });
  });
}
