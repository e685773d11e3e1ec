import { spawn, type SpawnOptions } from 'node:child_process';
import { once } from 'node:events';
import { basename } from 'node:path';
import { text } from 'node:stream/consumers';
import { required } from '@coppice/protocol';

/** Runs a program to its end and returns what it printed. A failure's message holds its last words. */
export async function runProgram(
  path: string,
  args: readonly string[],
  options: SpawnOptions = {},
): Promise<string> {
  const child = spawn(path, args, { stdio: ['ignore', 'pipe', 'pipe'], ...options });
  const [stdout, stderr] = await Promise.all([
    text(required(child.stdout, 'stdout')),
    text(required(child.stderr, 'stderr')),
    once(child, 'close'),
  ]);
  if (child.exitCode === 0) return stdout;
  const lastWords = (stderr.trim() || stdout.trim()).split('\n').slice(-3).join(' ');
  throw new Error(
    `${basename(path)} ended with ${child.signalCode ?? `exit code ${child.exitCode}`}: ${lastWords}`,
  );
}
