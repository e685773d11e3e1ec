import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rename, rm, symlink } from 'node:fs/promises';
import { basename, delimiter, join } from 'node:path';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { canInstallIn, defaultCacheDirs } from './cache-dirs';
import { SERVER_NAMES, type ServerName, SERVERS } from './catalog';
import { privatePrograms, type Program, systemPrograms } from './find-program';
import { installAdvice, thisSystem } from './install-advice';
import { runProgram } from './run-program';
import { unpackDebian } from './unpack-debian';

export type { Program };

export interface InstallOptions {
  /** Where private copies are looked for. The first that will do gets a new one. */
  readonly cacheDirs?: readonly string[];
  /** Gets whole sentences for the user, and only when there is something to wait for. */
  readonly onProgress?: (message: string) => void;
}

interface Source {
  readonly title: string;
  install(root: string): Promise<unknown>;
}

/** Finds or installs all three servers. If it can't, one error names all that are missing. */
export function ensureServers(options: InstallOptions = {}): Promise<void> {
  return ensureAll(SERVER_NAMES, options);
}

/** Prefers the given major version, for data that only it can open. */
export async function ensureProgram(
  name: ServerName,
  options: InstallOptions = {},
  major?: number,
): Promise<Program> {
  let first: Program | undefined;
  for await (const program of programs(name, options)) {
    if (major === undefined || program.major === major) return program;
    first ??= program;
  }
  if (first) return first;
  await ensureAll([name], options);
  return ensureProgram(name, options);
}

async function ensureAll(names: readonly ServerName[], options: InstallOptions): Promise<void> {
  const missing: ServerName[] = [];
  const failures: string[] = [];
  for (const name of names) {
    if (!(await programs(name, options).next()).done) continue;
    try {
      await installProgram(name, options);
    } catch (error) {
      missing.push(name);
      failures.push(describeError(error));
    }
  }
  if (missing.length === 0) return;
  const message = [installAdvice(missing, thisSystem()), ...failures].join('\n');
  throw new CoppiceError(ProblemCode.UNAVAILABLE, message, { retryable: false });
}

async function* programs(
  name: ServerName,
  { cacheDirs = defaultCacheDirs() }: InstallOptions,
): AsyncGenerator<Program> {
  yield* systemPrograms(name);
  for (const dir of cacheDirs) yield* privatePrograms(name, join(dir, name));
}

async function installProgram(name: ServerName, options: InstallOptions): Promise<void> {
  const { cacheDirs = defaultCacheDirs(), onProgress } = options;
  const { title } = SERVERS[name];
  const cacheDir = cacheDirs.find((dir) => canInstallIn(dir, name));
  if (!cacheDir) throw new Error(`${title} can't be installed in ${cacheDirs.join(' or ')}.`);
  const failures: string[] = [];
  for (const source of sourcesOf(name)) {
    onProgress?.(`Installing a private copy of ${title} from ${source.title} into ${cacheDir}.`);
    // A conda environment can't be moved. So each try gets its own folder, and a link publishes the whole.
    const root = join(cacheDir, `${name}-${randomUUID()}`);
    try {
      await source.install(root);
      if ((await privatePrograms(name, root).next()).done)
        throw new Error("it is too old, or doesn't run here");
      await symlink(basename(root), `${root}.link`);
      return await rename(`${root}.link`, join(cacheDir, name));
    } catch (error) {
      await rm(root, { recursive: true, force: true });
      failures.push(`${title} from ${source.title}: ${describeError(error)}`);
    }
  }
  throw new Error(failures.join('\n') || `This machine has no source for a private copy of ${title}.`);
}

function sourcesOf(name: ServerName): Source[] {
  const { debian, conda } = SERVERS[name].packages;
  const sources: Source[] = [];
  if (isOnPath('apt-get')) sources.push({ title: 'apt', install: (root) => unpackDebian(debian, root) });
  if (conda && isOnPath('micromamba')) {
    const create = ['create', '--yes', '--quiet', '--override-channels', '--channel', 'conda-forge'];
    sources.push({
      title: 'conda-forge',
      install: (root) => runProgram('micromamba', [...create, '--prefix', root, conda]),
    });
  }
  return sources;
}

function isOnPath(executable: string): boolean {
  return (process.env['PATH'] ?? '').split(delimiter).some((dir) => existsSync(join(dir, executable)));
}
