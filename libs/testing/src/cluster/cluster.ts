import { existsSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { ensureGateway, type GatewayEndpoint, stopGateway } from '@coppice/client/launch';
import {
  gatewayLogPath,
  type GatewayMode,
  type ProcessIdentity,
  readLiveRecord,
  readRecord,
  signalProcess,
} from '@coppice/profile/gateway-record';
import { type Environment, findHome, type Home, profileDir } from '@coppice/profile/home';
import { readOwnerToken } from '@coppice/profile/secrets';
import { DEFAULT_PROFILE, describeError, required } from '@coppice/protocol';
import type { ServerName } from '@coppice/servers';
import { NO_OUTSIDE_LOOKUPS } from '../servers/test-run';
import { type CliOptions, type CliResult, type RunningCli, spawnCli } from './cli';
import { seedEmbeddedHome } from './embedded-template';
import { untilEnded, untilReady } from './readiness';
import { makeScratchDir } from './scratch-dir';
import { startStack } from './start-stack';

export interface ClusterOptions {
  /** The default profile's config.yml. */
  readonly config?: object;
  /** For the services and for commands. Of this process's variables they get only PATH and TMPDIR. */
  readonly env?: Environment;
  /** How many processes of a service a stack runs. */
  readonly scale?: Readonly<Record<string, number>>;
  /** False to get the home with nothing running in it. */
  readonly start?: boolean;
  /** False to have an embedded home go through a real first start. */
  readonly template?: boolean;
  /** The name of the home's folder. */
  readonly homeName?: string;
  /** Runs a command of `cli` without starting a process, or returns undefined if it needs one. */
  readonly runCli?: (
    args: readonly string[],
    options: Required<CliOptions>,
  ) => Promise<CliResult> | undefined;
}

/** Runs the built product in a temporary home. */
export async function startCluster(mode: GatewayMode, options: ClusterOptions = {}): Promise<Cluster> {
  const cluster = new Cluster(mode, options);
  try {
    cluster.writeConfig(options.config ?? {});
    if (mode === 'embedded' && options.template !== false) {
      await seedEmbeddedHome(cluster.home, () => cluster.start().then(() => cluster.terminate('gateway')));
    }
    if (options.start !== false) await cluster.start();
    return cluster;
  } catch (cause) {
    const logs = cluster.logs();
    await cluster.stop();
    throw new Error(`${describeError(cause)}\n${logs}`, { cause });
  }
}

/**
 * A process is named by its service, its server or `supervisor`, and by its index if there are several.
 * Embedded, every service's name means the one process.
 */
export class Cluster {
  readonly mode: GatewayMode;
  /** The value of COPPICE_HOME. */
  readonly home: string;
  /** An empty folder, where commands run unless they are given another. */
  readonly workDir: string;
  readonly env: Environment;
  readonly #scratch = makeScratchDir();
  readonly #paths: Home;
  readonly #scale: Readonly<Record<string, number>>;
  readonly #runCli: ClusterOptions['runCli'];
  readonly #commands = new Set<RunningCli>();
  readonly #ending: ProcessIdentity[] = [];

  constructor(mode: GatewayMode, { env, scale = {}, homeName = 'home', runCli }: ClusterOptions) {
    this.#runCli = runCli;
    this.mode = mode;
    this.#scale = scale;
    this.home = join(this.#scratch.path, homeName);
    this.workDir = join(this.#scratch.path, 'work');
    const userDir = join(this.#scratch.path, 'user');
    for (const dir of [this.workDir, userDir]) mkdirSync(dir);
    const { PATH, TMPDIR } = process.env;
    this.env = { PATH, TMPDIR, HOME: userDir, COPPICE_HOME: this.home, ...NO_OUTSIDE_LOOKUPS, ...env };
    this.#paths = findHome(this.env);
  }

  /** One for each gateway, and good across restarts. A stack's are TCP addresses, unless those speak TLS. */
  get endpoints(): GatewayEndpoint[] {
    const { services, tls } = required(readRecord(this.#paths), "the home's record");
    const [token, local] = [readOwnerToken(this.#paths), this.mode === 'embedded'];
    return services
      .filter(({ socket }) => socket)
      .map(({ socket, grpcAddress }) => ({
        address: (!tls && grpcAddress) || `unix:${socket}`,
        token,
        local,
      }));
  }

  get endpoint(): GatewayEndpoint {
    return required(this.endpoints[0], 'a gateway');
  }

  /**
   * Replaces config.yml (JSON is YAML). Unless it has those keys, the gateway takes any free port, and commands ask,
   * whether or not this machine has a sandbox.
   */
  writeConfig(config: object, profile = DEFAULT_PROFILE): void {
    const path = join(profileDir(this.#paths, profile), 'config.yml');
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(
      `${path}.draft`,
      JSON.stringify({ gateway: { port: 0 }, approval: 'ask-command', ...config }, undefined, 2),
    );
    renameSync(`${path}.draft`, path);
  }

  cli(args: readonly string[], { cwd = this.workDir, env, stdin = '' }: CliOptions = {}): Promise<CliResult> {
    const options = { cwd, env: { ...this.env, ...env }, stdin };
    return this.#runCli?.(args, options) ?? this.spawnCli(args, options).result;
  }

  spawnCli(args: readonly string[], { cwd = this.workDir, env, stdin }: CliOptions = {}): RunningCli {
    const command = spawnCli(args, { cwd, env: { ...this.env, ...env }, stdin });
    this.#commands.add(command);
    command.process.once('exit', () => this.#commands.delete(command));
    return command;
  }

  pids(name: string): number[] {
    return this.#processes(name).map(({ pid }) => pid);
  }

  /** kill -9. A stack's supervisor starts it again, and `ready` waits for that. Embedded, call `start`. */
  async crash(name: string, index = 0): Promise<void> {
    await this.#end(name, index, 'SIGKILL');
  }

  /** SIGTERM, and waits for the exit. What follows is as for `crash`. */
  async terminate(name: string, index = 0): Promise<void> {
    await this.#end(name, index, 'SIGTERM');
  }

  freeze(name: string, index = 0): void {
    this.#signal(name, index, 'SIGSTOP');
  }

  thaw(name: string, index = 0): void {
    this.#signal(name, index, 'SIGCONT');
  }

  /** Kills a stack's server, with its data if `wipe`. The supervisor starts it again; see `ready`. */
  async restartServer(name: ServerName, { wipe = false }: { wipe?: boolean } = {}): Promise<void> {
    if (wipe) {
      // Frozen, it can neither write more nor be restarted on half of its data.
      this.freeze(name);
      rmSync(join(this.home, 'stack', name, 'data'), { recursive: true, force: true, maxRetries: 3 });
    }
    await this.crash(name);
  }

  /** kill -9 of every process. All are frozen first, so that none sees another die. */
  async crashAll(): Promise<void> {
    this.freeze('supervisor');
    const all = this.#allProcesses();
    for (const signal of ['SIGSTOP', 'SIGKILL'] as const)
      for (const target of all) signalProcess(target, signal);
    await untilEnded(all);
  }

  /** Starts what isn't running, on the same home, and waits until it is ready. */
  async start(): Promise<void> {
    // A process closes its sockets a moment before it has ended, and would pass for one that needn't be started.
    await untilEnded(this.#ending.splice(0));
    if (this.mode === 'embedded')
      await ensureGateway({ home: this.#paths, env: this.env, profile: undefined });
    else if (readLiveRecord(this.#paths)) await this.ready();
    else await startStack(this.#paths, this.env, this.#scale);
  }

  ready(): Promise<void> {
    return untilReady(this.#paths);
  }

  /** The output of all services, over all starts. */
  logs(): string {
    return existsSync(gatewayLogPath(this.#paths)) ? readFileSync(gatewayLogPath(this.#paths), 'utf8') : '';
  }

  /** Ends every process, the commands too, and deletes the home. */
  async stop(): Promise<void> {
    const commands = [...this.#commands];
    for (const command of commands) command.process.kill('SIGKILL');
    await Promise.all(commands.map(({ result }) => result));
    await this.stopServices();
    await this.#scratch.remove();
  }

  protected async stopServices(): Promise<void> {
    const all = this.#allProcesses();
    for (const target of all) signalProcess(target, 'SIGCONT');
    await stopGateway(this.#paths);
    await untilEnded(all);
  }

  #allProcesses(): ProcessIdentity[] {
    const record = readRecord(this.#paths);
    return record ? [record, ...record.services] : [];
  }

  #processes(name: string): ProcessIdentity[] {
    const record = readRecord(this.#paths);
    if (!record) return [];
    return name === 'supervisor' ? [record] : record.services.filter((service) => service.name === name);
  }

  #end(name: string, index: number, signal: NodeJS.Signals): Promise<void> {
    const target = this.#signal(name, index, signal);
    this.#ending.push(target);
    return untilEnded([target]);
  }

  #signal(name: string, index: number, signal: NodeJS.Signals): ProcessIdentity {
    const target = required(this.#processes(name)[index], `Process ${index} of ${name}`);
    if (target.pid === process.pid)
      throw new Error(`${name} runs in the test's process, so it takes no signal.`);
    signalProcess(target, signal);
    return target;
  }
}
