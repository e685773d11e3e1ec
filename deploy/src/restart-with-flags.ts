// V8 sizes its heap before any script runs, so a process that wants other sizes has to start Node again.
import { spawn } from 'node:child_process';
import { once } from 'node:events';

const STOP_SIGNALS = ['SIGTERM', 'SIGINT', 'SIGHUP'] as const;

/** From Node 22.15 on. */
const { execve } = process as { execve?: (file: string, args: string[], env: NodeJS.ProcessEnv) => never };

const argsWith = (flags: readonly string[]): string[] => [
  ...flags,
  ...process.execArgv,
  ...process.argv.slice(1),
];

/** Runs this process's command again in its place, with these flags for Node. It returns where Node can't do that. */
export function replaceWithFlags(flags: readonly string[]): void {
  execve?.(process.execPath, [process.execPath, ...argsWith(flags)], process.env);
}

/** The same for a service, which an older Node runs as a child. This process then ends as that does. */
export async function restartWithFlags(flags: readonly string[]): Promise<void> {
  replaceWithFlags(flags);

  // A service stops when this channel closes, so a kill -9 of this process leaves no orphan.
  const child = spawn(process.execPath, argsWith(flags), { stdio: ['inherit', 'inherit', 'inherit', 'ipc'] });
  for (const signal of STOP_SIGNALS) process.on(signal, () => child.kill(signal));
  const [exitCode, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals | null];
  if (signal) process.removeAllListeners(signal).kill(process.pid, signal);
  process.exit(exitCode ?? 1);
}
