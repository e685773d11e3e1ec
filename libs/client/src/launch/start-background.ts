import { closeSync, fstatSync, readFileSync } from 'node:fs';
import {
  coppiceScript,
  EXIT_HOME_IN_USE,
  gatewayLogPath,
  openGatewayLog,
  HEAP_FLAGS,
  type Starter,
  STARTER_VARIABLE,
  type StartReport,
} from '@coppice/profile/gateway-record';
import { type Environment, type Home, isMovable } from '@coppice/profile/home';
import { describeError } from '@coppice/protocol';

export interface BackgroundStart {
  /** Why the process ended, once it has failed. */
  failure?: string;
  /** It has ended because another process had the home. */
  gaveWay: boolean;
  /** Resolves after that long, or as soon as the process says that it is ready. */
  pause(ms: number): Promise<void>;
  /** Lets this process end while that one goes on. */
  detach(): void;
}

const LAST_WORDS_BYTES = 1500;

export function startEmbedded(home: Home, env: Environment, profile: string | undefined): BackgroundStart {
  const starter: Starter | undefined =
    profile === undefined ? undefined : { profile, cwd: workingDirectory() };
  const variables = { ...env, [STARTER_VARIABLE]: starter && JSON.stringify(starter) };
  return startInBackground(['serve', 'embedded'], home, variables, gatewayLogPath(home));
}

/** Runs `coppice` as a process that outlives this one. */
export function startInBackground(
  args: string[],
  home: Home,
  env: Environment,
  logPath: string,
): BackgroundStart {
  // Not imported, since a command that finds the gateway running can do without it.
  const { spawn } = process.getBuiltinModule('node:child_process');
  const log = openGatewayLog(home, logPath);
  const logOffset = fstatSync(log).size;
  const child = spawn(process.execPath, [...HEAP_FLAGS, coppiceScript(), ...args], {
    // In the user's project it would keep a disk from being ejected, long after the command has ended.
    cwd: '/',
    env: {
      ...env,
      // Told the path of a home that has just moved, it would begin an empty one there.
      ...(!isMovable(home, env) && { COPPICE_HOME: home.dataDir }),
    },
    detached: true,
    // The reason for a failure comes by IPC, which works on a full disk too.
    stdio: ['ignore', log, log, 'ipc'],
  });
  closeSync(log);

  let wake: (() => void) | undefined;
  const start: BackgroundStart = {
    gaveWay: false,
    pause: (ms) =>
      new Promise((resolve) => {
        wake = resolve;
        setTimeout(resolve, ms);
      }),
    detach() {
      child.removeAllListeners('close');
      if (child.connected) child.disconnect();
      child.unref();
    },
  };
  let reason: string | undefined;
  child.on('message', (report: StartReport) => {
    if (report.ready) return wake?.();
    reason = /^(ENOSPC|EDQUOT)\b/.test(report.reason)
      ? `The disk that holds ${home.dataDir} is full. Free some space, then try again.`
      : report.reason;
  });
  child.on('error', (error) => (start.failure = error.message));
  child.on('close', (code, signal) => {
    if (code === EXIT_HOME_IN_USE) start.gaveWay = true;
    else if (code === 0) start.failure = 'It was stopped while it started.';
    else start.failure ??= reason ?? describeCrash(logPath, logOffset, signal ?? `exit code ${code}`);
  });
  return start;
}

function workingDirectory(): string {
  try {
    return process.cwd();
  } catch {
    // It has been deleted, which needn't stop a command that works elsewhere.
    return '';
  }
}

function describeCrash(logPath: string, logOffset: number, ending: string): string {
  const crash = `Its process ended with ${ending}.`;
  try {
    const lastWords = readFileSync(logPath).subarray(logOffset).subarray(-LAST_WORDS_BYTES);
    return `${crash} The end of ${logPath}:\n${lastWords.toString().trim()}`;
  } catch (error) {
    return `${crash} Its log can't be read: ${describeError(error)}`;
  }
}
