import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { required } from '@coppice/protocol';
import type { CallScope } from '../toolbox-contract';
import { unattended } from './unattended';
import { startWatchdog } from './watchdog';
import { within } from './within';

/** For output on its way when the program exits, as from `> >(tee log)`. */
const LINGER_MS = 250;
/** For the last output once all are ended. It runs out only if a process that got away holds the pipe. */
const DRAIN_MS = 2000;

/**
 * Node gives a child sockets, on which `> /dev/stderr` fails, so `cat` stands between as a real pipe. The exit
 * code comes on descriptor 3, because the pipe may stay open long after. Both outlast a TERM, so that what the
 * program says as it ends isn't lost.
 */
export const WRAPPER = `
trap : TERM
{ trap : TERM; (exec "$@" 2>&1 3>&-); echo $? >&3; } | (trap '' TERM; PATH=/usr/bin:/bin:$PATH; exec cat 3>&-)
`;

export interface Program {
  readonly argv: readonly string[];
  readonly cwd: string;
  readonly env: CallScope['env'];
}

/** A program that has started under WRAPPER. */
export interface Launched {
  readonly child: ChildProcess;
  /** Ends all its processes. True if any was left besides the wrapper's. */
  sweep(): Promise<boolean>;
  /** Its time limit stands still meanwhile. */
  isWaitingForPerson?(): boolean;
  /** Called last, once its output has ended. It may add some. */
  finish?(hasFailed: boolean): Promise<void>;
}

export interface CommandSpec extends Program {
  readonly timeoutSeconds: number | undefined;
  readonly signal: AbortSignal;
  /** Both stdout and stderr, in the order written. */
  readonly onOutput: (chunk: Buffer) => void;
  /** Unset, it runs with all of the user's rights. */
  readonly launch?: ((spec: CommandSpec) => Promise<Launched>) | undefined;
}

type Cause =
  | { readonly kind: 'exited'; readonly code: number }
  | { readonly kind: 'timed-out'; readonly seconds: number }
  | { readonly kind: 'stopped' | 'killed' };

export type Ending = Cause & { readonly leftProcesses: boolean };

/** Runs a program with no stdin and no terminal. When this returns, none of its processes is left. */
export async function runCommand(spec: CommandSpec): Promise<Ending> {
  const launched = await (spec.launch ?? launchWatched)({ ...spec, env: unattended(spec.env) });
  const { child } = launched;
  const closed = new Promise<void>((resolve) => child.once('close', resolve));
  child.stdout?.on('data', spec.onOutput);
  const cause = await firstCause(launched, spec);
  if (cause.kind === 'exited') await within(LINGER_MS, closed);
  const foundStrays = await launched.sweep();
  await within(DRAIN_MS, closed);
  for (const stream of child.stdio) stream?.destroy();
  await launched.finish?.(cause.kind === 'exited' ? cause.code !== 0 : cause.kind !== 'stopped');
  return { ...cause, leftProcesses: cause.kind === 'exited' && foundStrays };
}

export function describeEnding(ending: Ending): string {
  switch (ending.kind) {
    case 'exited':
      return `Exit code ${ending.code}.`;
    case 'timed-out':
      return `Timed out after ${ending.seconds} s, and was ended.`;
    case 'stopped':
      return 'Stopped.';
    case 'killed':
      return 'Killed by a signal.';
  }
}

/** A watchdog ends its processes, even if this one is killed. */
export async function launchWatched({ argv, cwd, env }: Program): Promise<Launched> {
  const watchdog = startWatchdog();
  try {
    const child = spawn('/bin/sh', ['-c', WRAPPER, 'sh', ...argv], {
      cwd,
      detached: true,
      env: { ...env, ...watchdog.mark },
      stdio: ['ignore', 'pipe', 'ignore', 'pipe'],
    });
    await once(child, 'spawn');
    watchdog.guard(required(child.pid, 'pid'));
    return { child, sweep: () => watchdog.sweep() };
  } catch (error) {
    await watchdog.sweep();
    throw error;
  }
}

async function firstCause(
  launched: Launched,
  { signal, timeoutSeconds: seconds }: CommandSpec,
): Promise<Cause> {
  if (signal.aborted) return { kind: 'stopped' };
  const cause = new Promise<Cause>((resolve) => {
    launched.child.stdio[3]
      ?.once('data', (line: Buffer) => resolve({ kind: 'exited', code: Number(line.toString()) }))
      .once('close', () => resolve({ kind: 'killed' }));
    signal.addEventListener('abort', () => resolve({ kind: 'stopped' }), { once: true });
  });
  if (seconds === undefined) return cause;
  return (
    (await within(seconds * 1000, cause, () => launched.isWaitingForPerson?.() ?? false)) ?? {
      kind: 'timed-out',
      seconds,
    }
  );
}
