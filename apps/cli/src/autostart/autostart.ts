import { createHash } from 'node:crypto';
import { existsSync, readFileSync, realpathSync } from 'node:fs';
import { mkdir, rm, writeFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { gatewayLogPath, readLiveRecord } from '@coppice/profile/gateway-record';
import { type Environment, type Home, userDir } from '@coppice/profile/home';
import { loginScriptPath, writeLoginScript } from '@coppice/profile/login-script';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { launchd } from './launchd';
import { type ServiceManager, STOP_TIMEOUT_SECONDS } from './service-manager';
import { systemd } from './systemd';

/** Tells a file of ours from one that the user wrote under the same name. */
const UNIT_MARK = 'Written by `coppice gateway install`.';
/** All that a unit takes from the shell. The process reads these for itself, and none can be a secret. */
const UNIT_VARIABLES = ['LANG', 'TZ', 'NODE_EXTRA_CA_CERTS'];
/** A unit that has outlived its home does nothing, and so makes no new one. */
const RUN_IF_THERE = '[ ! -f "$0" ] || exec /bin/sh "$0"';
const POLL_MS = 200;
/** For the process to claim the home, and then for a first start on a slow machine. */
const CLAIM_TIMEOUT_MS = 15_000;
const START_TIMEOUT_MS = 180_000;

/** Has the user's service manager start one home's gateway at login. */
export class Autostart {
  readonly manager: ServiceManager;
  readonly #home: Home;
  readonly #env: Environment;

  constructor({ home, env }: { home: Home; env: Environment }, platform: NodeJS.Platform = process.platform) {
    this.#home = home;
    this.#env = env;
    this.manager = (platform === 'darwin' ? launchd : systemd)(unitName(home, env), env);
  }

  get isInstalled(): boolean {
    return this.#hasOwnUnit() && existsSync(loginScriptPath(this.#home));
  }

  /** If it fails, it leaves nothing that wasn't there. */
  async install(): Promise<void> {
    const { manager } = this;
    const home = this.#home;
    const variables = UNIT_VARIABLES.flatMap((name) =>
      this.#env[name] ? [[name, this.#env[name]] as const] : [],
    );
    const unwritable = [home.dataDir, ...variables.map((pair) => pair.join('='))].find((text) =>
      /\p{Cc}/u.test(text),
    );
    if (unwritable)
      throw refusal(`${JSON.stringify(unwritable)} has a control character, which a unit can't hold.`);
    if (existsSync(manager.unitPath) && !this.#hasOwnUnit())
      throw refusal(`Coppice didn't write ${manager.unitPath}, and won't replace it. Move it away first.`);
    await manager.check().catch((error: unknown) => {
      throw refusal(
        `Nothing was installed, since ${manager.name} doesn't answer for this user. ${describeError(error)}\n` +
          'Without it, have your desktop or cron (`@reboot`) run `coppice gateway start`.',
      );
    });

    const wasInstalled = this.isInstalled;
    const text = manager.unitText({
      mark: UNIT_MARK,
      stopTimeoutSeconds: STOP_TIMEOUT_SECONDS,
      description: `Coppice (${home.dataDir})`,
      argv: ['/bin/sh', '-c', RUN_IF_THERE, loginScriptPath(home)],
      variables: Object.fromEntries(variables),
    });
    try {
      await mkdir(home.dataDir, { recursive: true, mode: 0o700 });
      writeLoginScript(home);
      await mkdir(dirname(manager.unitPath), { recursive: true });
      // launchd refuses a file that others can write.
      await writeFile(manager.unitPath, text, { mode: 0o644 });
      await manager.enable();
    } catch (error) {
      if (!wasInstalled) await this.uninstall().catch(() => undefined);
      throw error;
    }
  }

  /** Returns whether the gateway became ready in time. Rejects if it is known to have failed. */
  async start(): Promise<boolean> {
    await this.manager.start();
    for (let waitedMs = 0; waitedMs < START_TIMEOUT_MS; waitedMs += POLL_MS) {
      await sleep(POLL_MS);
      const record = readLiveRecord(this.#home);
      if (record?.phase === 'ready') return true;
      if (record) continue;
      // It also ends at once if a command has just started another process.
      if ((await this.manager.hasFailed()) && !readLiveRecord(this.#home)) {
        const message = `It is installed, but the gateway didn't start. See ${gatewayLogPath(this.#home)}`;
        throw new CoppiceError(ProblemCode.UNAVAILABLE, message, { retryable: false });
      }
      if (waitedMs >= CLAIM_TIMEOUT_MS) break;
    }
    return false;
  }

  /** Returns whether there was a unit. */
  async uninstall(): Promise<boolean> {
    const hadUnit = this.#hasOwnUnit();
    await rm(loginScriptPath(this.#home), { force: true });
    if (hadUnit) await this.manager.remove();
    return hadUnit;
  }

  #hasOwnUnit(): boolean {
    try {
      return readFileSync(this.manager.unitPath, 'utf8').includes(UNIT_MARK);
    } catch {
      // One that can't be read is not ours to use or to remove.
      return false;
    }
  }
}

/** Each home has its own, by whatever link it is reached. */
function unitName({ dataDir }: Home, env: Environment): string {
  const path = realPathOf(dataDir);
  if (path === realPathOf(join(userDir(env), '.coppice'))) return 'coppice';
  return `coppice-${createHash('sha256').update(path).digest('hex').slice(0, 8)}`;
}

/** The same before the folder is made, and after it is deleted. */
function realPathOf(path: string): string {
  if (existsSync(path)) return realpathSync(path);
  return dirname(path) === path ? path : join(realPathOf(dirname(path)), basename(path));
}

function refusal(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.CONFLICT, message);
}
