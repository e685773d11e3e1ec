import { spawn } from 'node:child_process';
import { createInterface } from 'node:readline';
import { required } from '@coppice/protocol';
import type { Program } from '../programs/find-program';
import type { User } from '../programs/run-as';

export interface Command {
  readonly program: Program;
  readonly args: readonly string[];
  readonly cwd: string;
  readonly user?: User;
  /** An open file that the server gets as its descriptor 3. */
  readonly sharedFd?: number;
  readonly readyLine: RegExp;
  readonly stopSignal: NodeJS.Signals;
  /** Ends it at once, when the process that started it is gone. */
  readonly orphanSignal: 'QUIT' | 'KILL';
}

export interface ServerProcess {
  readonly pid: number | undefined;
  /** False if it ended instead. */
  readonly ready: Promise<boolean>;
  /** How it ended, with its last words. It settles when the server's own children are gone too. */
  readonly ended: Promise<string>;
  stop(): Promise<void>;
  kill(): Promise<void>;
}

// The shell becomes the server, and leaves a watchdog in its process group. The watchdog's pipe closes however
// our process ends. It signals its own group, since a pid might have been reused by then.
const WATCHDOG = `exec 9<&0
(read -r line <&9; kill -s CONT 0; kill -s "$0" 0) >/dev/null 2>&1 &
exec "$@" </dev/null 9<&- 2>&1`;

const LAST_LINES = 8;
const READY_TIMEOUT_MS = 300_000;
const STOP_TIMEOUT_MS = 30_000;

export function spawnServer(command: Command, onOutput?: (line: string) => void): ServerProcess {
  const child = spawn(
    '/bin/sh',
    ['-c', WATCHDOG, command.orphanSignal, command.program.path, ...command.args],
    {
      cwd: command.cwd,
      env: command.program.env,
      // Its own group also keeps a Ctrl+C from stopping the server before its clients.
      detached: true,
      stdio: ['pipe', 'pipe', 'ignore', command.sharedFd ?? 'ignore'],
      ...command.user,
    },
  );

  const lastLines: string[] = [];
  const lines = createInterface({ input: required(child.stdout, 'stdout') });
  lines.on('line', (line) => {
    if (lastLines.push(line) > LAST_LINES) lastLines.shift();
    onOutput?.(line);
  });
  const ended = new Promise<string>((resolve) => {
    child.on('error', (error) => resolve(error.message));
    child.on('close', (code, signal) => {
      resolve([`It ended with ${signal ?? `exit code ${code}`}.`, ...lastLines].join('\n'));
    });
  });
  const announced = new Promise<boolean>((resolve) => {
    lines.on('line', (line) => command.readyLine.test(line) && resolve(true));
  });

  function killUnless<Value>(settled: Promise<Value>, timeoutMs: number): Promise<Value> {
    const timer = setTimeout(() => child.kill('SIGKILL'), timeoutMs);
    return settled.finally(() => clearTimeout(timer));
  }

  async function endWith(signal: NodeJS.Signals): Promise<void> {
    child.kill(signal);
    // A suspended process acts on a signal only once it runs again.
    child.kill('SIGCONT');
    await killUnless(ended, STOP_TIMEOUT_MS);
  }

  return {
    pid: child.pid,
    ready: killUnless(Promise.race([announced, ended.then(() => false)]), READY_TIMEOUT_MS),
    ended,
    stop: () => endWith(command.stopSignal),
    kill: () => endWith('SIGKILL'),
  };
}
