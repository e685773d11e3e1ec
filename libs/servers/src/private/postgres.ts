import { existsSync } from 'node:fs';
import { chown, mkdir, open, readFile, rename, rm, writeFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { ensureProgram, type Program } from '../programs/ensure-program';
import { runAs } from '../programs/run-as';
import { runProgram } from '../programs/run-program';
import {
  LOOPBACK,
  type Placement,
  type PrivateServer,
  type ServerOptions,
  startPrivateServer,
} from './private-server';
import { type ServerProcess, spawnServer } from './server-process';

export interface PostgresOptions extends ServerOptions {
  /** Skips every fsync and all vacuuming. For short-lived data that needn't survive a power cut. */
  readonly disposable?: boolean;
}

/** The data folder, as we and as Postgres reach it. */
interface DataFolder {
  readonly path: string;
  readonly pathForPostgres: string;
  readonly fd: number;
}

const DISPOSABLE_SETTINGS = ['fsync=off', 'full_page_writes=off', 'autovacuum=off'];
const ROLE = 'coppice';
const user = runAs('postgres');

/** Starts Postgres. Its URL names a superuser and the empty database `postgres`. */
export function startPostgres(options: PostgresOptions): Promise<PrivateServer> {
  const urlOf = ({ port, secret }: Placement): string =>
    `postgres://${ROLE}:${encodeURIComponent(secret)}@${LOOPBACK}:${port}/postgres`;
  const spawn = (placement: Placement): Promise<ServerProcess> =>
    withDataFolder(placement.dataDir, (folder) => spawnPostgres(folder, placement, options));
  return startPrivateServer({ name: 'postgres', urlOf, spawn }, options);
}

async function withDataFolder<Result>(
  path: string,
  work: (folder: DataFolder) => Promise<Result>,
): Promise<Result> {
  await mkdir(path, { recursive: true, mode: 0o700 });
  if (user) await chown(path, user.uid, user.gid);
  const handle = await open(path);
  // The folders above are closed to `nobody` and should stay so. An inherited descriptor leads past them.
  const pathForPostgres = user && process.platform === 'linux' ? '/proc/self/fd/3' : path;
  return work({ path, pathForPostgres, fd: handle.fd }).finally(() => handle.close());
}

async function spawnPostgres(
  folder: DataFolder,
  { port, secret }: Placement,
  options: PostgresOptions,
): Promise<ServerProcess> {
  const versionFile = join(folder.path, 'cluster/PG_VERSION');
  const major = existsSync(versionFile) ? Number(await readFile(versionFile, 'utf8')) : undefined;
  const program = await ensureProgram('postgres', options, major);
  if (major === undefined) await createCluster(program, folder, secret, options);
  else if (major !== program.major) {
    throw new Error(
      `The database in ${folder.path} is from Postgres ${major}, and only Postgres ${program.major} was found. ` +
        `Nothing was changed. Install Postgres ${major}; docs/operate/backup.md has the steps to another major from there.`,
    );
  }
  const settings = [
    `listen_addresses=${LOOPBACK}`,
    `port=${port}`,
    'unix_socket_directories=',
    'max_connections=200',
    ...(options.disposable ? DISPOSABLE_SETTINGS : ['fsync=on']),
    // A private copy comes without the compiler.
    'jit=off',
    'lc_messages=C',
  ];
  return spawnServer(
    {
      program,
      args: ['-D', `${folder.pathForPostgres}/cluster`, ...settings.flatMap((setting) => ['-c', setting])],
      cwd: '/',
      user,
      sharedFd: folder.fd,
      readyLine: /database system is ready to accept connections/,
      stopSignal: 'SIGINT',
      // Unlike KILL, it lets Postgres free its shared memory.
      orphanSignal: 'QUIT',
    },
    options.onOutput,
  );
}

/** Made under another name and then renamed, so that a kill halfway leaves nothing that looks like a cluster. */
async function createCluster(
  program: Program,
  folder: DataFolder,
  secret: string,
  options: PostgresOptions,
): Promise<void> {
  options.onProgress?.('Creating the Postgres database. This happens once.');
  // The name is this process's own, since the initdb of a killed one may still be writing.
  const draft = `draft-${process.pid}`;
  const passwordFile = join(folder.path, 'password');
  await rm(join(folder.path, draft), { recursive: true, force: true });
  await writeFile(passwordFile, secret, { mode: 0o600 });
  if (user) await chown(passwordFile, user.uid, user.gid);
  const args = [
    `--pgdata=${folder.pathForPostgres}/${draft}`,
    `--pwfile=${folder.pathForPostgres}/password`,
    `--username=${ROLE}`,
    '--auth=scram-sha-256',
    '--encoding=UTF8',
    `--locale=${process.platform === 'darwin' ? 'en_US' : 'C'}.UTF-8`,
    ...(options.disposable ? ['--no-sync'] : []),
  ];
  await runProgram(join(dirname(program.path), 'initdb'), args, {
    env: program.env,
    cwd: '/',
    stdio: ['ignore', 'pipe', 'pipe', folder.fd],
    ...user,
  }).finally(() => rm(passwordFile));
  await rename(join(folder.path, draft), join(folder.path, 'cluster'));
}
