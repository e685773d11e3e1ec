import { execFile } from 'node:child_process';
import type { Environment } from '@coppice/profile/home';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

/** Longer than the gateway gives itself to stop. */
export const STOP_TIMEOUT_SECONDS = 60;
const COMMAND_TIMEOUT_MS = (STOP_TIMEOUT_SECONDS + 30) * 1000;

export interface UnitSpec {
  /** For a comment at the file's top. */
  readonly mark: string;
  readonly stopTimeoutSeconds: number;
  readonly description: string;
  readonly argv: readonly string[];
  readonly variables: Readonly<Record<string, string>>;
}

/** systemd or launchd, for the unit of one home. It restarts the gateway after a crash, and not after a clean exit. */
export interface ServiceManager {
  readonly name: 'systemd' | 'launchd';
  readonly unitPath: string;
  /** What the user should know after an install. */
  readonly advice: string;
  unitText(spec: UnitSpec): string;
  /** Rejects unless the manager answers for this user. */
  check(): Promise<unknown>;
  /** Has the unit start at each login from now on. Its file must be written. */
  enable(): Promise<unknown>;
  start(): Promise<unknown>;
  hasFailed(): Promise<boolean>;
  /** Also cancels a restart that is due. */
  stop(): Promise<unknown>;
  /** Removes the unit's file, even if the manager doesn't answer. What runs goes on. */
  remove(): Promise<void>;
}

/** Returns the program's stdout, and rejects with its own words. */
export function runManager(env: Environment, program: string, ...args: string[]): Promise<string> {
  return new Promise((resolve, reject) => {
    execFile(program, args, { env, timeout: COMMAND_TIMEOUT_MS }, (error, stdout, stderr) => {
      if (!error) return resolve(stdout);
      const ending = error.killed ? 'It gave no answer.' : `It ended with ${error.signal ?? error.code}.`;
      const message =
        error.code === 'ENOENT'
          ? `There is no ${program} on the PATH.`
          : `\`${[program, ...args].join(' ')}\` failed: ${stderr.trim() || ending}`;
      reject(new CoppiceError(ProblemCode.CONFLICT, message, { cause: error }));
    });
  });
}
