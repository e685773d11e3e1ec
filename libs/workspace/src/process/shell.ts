// On Linux, Node forks itself for each child, which holds up the whole process for longer than a small program takes.
// So a shell, which is kept for a few seconds, does the forking for Coppice's own programs.
import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { constants } from 'node:os';
import { Readable } from 'node:stream';
import type { Environment } from '@coppice/profile';
import { hasErrorCode } from '../files/place';

const IDLE_MS = 10_000;
/** Arguments and input become part of the shell's script, which some shells read a byte at a time. */
const MAX_SCRIPT_LENGTH = 16 * 1024;
/** A mark ends each program's output. Its first byte is rare, so output is seldom held back as a possible mark. */
const MARK_START = '\u0001';
const NOT_STARTED = "A program couldn't be started. The host may have too many processes or open files.";

export interface Launch {
  readonly argv: readonly [program: string, ...args: string[]];
  /** Launches with the same environment share a shell. */
  readonly env: Environment;
  /** Added to `env`, for what differs from one launch to the next. Their names must be plain words. */
  readonly variables?: Environment;
  readonly input?: string | Buffer | undefined;
}

export interface Running {
  /** Both must be read to their ends, unless it is killed. */
  readonly stdout: Readable;
  readonly stderr: Readable;
  /** As a shell gives it: 128 and a signal's number for that signal. */
  readonly exitCode: Promise<number>;
  /** Does nothing once it has ended. */
  kill(signal: NodeJS.Signals): void;
}

/** Starts a program in no particular folder. It must leave no process behind, which could write into the next one's output. */
export function launch(program: Launch): Running {
  const { argv, env, variables = {}, input = '' } = program;
  const length = argv.reduce((sum, word) => sum + word.length, input.length);
  if (process.platform !== 'linux' || length > MAX_SCRIPT_LENGTH) return spawnDirectly(program);
  const assignments = Object.entries(variables).map(([name, value = '']) => `${name}=${quote(value)}`);
  const command = [...assignments, 'command', ...argv.map(quote)].join(' ');
  // A shell would drop a NUL, where Node refuses it.
  if (command.includes('\0')) return spawnDirectly(program);
  return Shell.take(env).finishWith(
    input.length > 0 ? `printf '${printfFormat(input)}' | ${command}` : `${command} </dev/null`,
  );
}

export function killGroup(leaderPid: number, signal: NodeJS.Signals): void {
  try {
    process.kill(-leaderPid, signal);
  } catch (error) {
    if (!hasErrorCode(error, 'ESRCH', 'EPERM')) throw error;
  }
}

function spawnDirectly({ argv: [name, ...args], env, variables, input }: Launch): Running {
  const child = spawn(name, args, { env: { ...env, ...variables } }).on('error', () => undefined);
  // Node's types don't say so, but a child has no pipes if descriptors have run out.
  if (!(child.stdio as unknown)) throw new Error(NOT_STARTED);
  child.stdin.on('error', () => undefined).end(input);
  return {
    stdout: child.stdout,
    stderr: child.stderr,
    exitCode: once(child, 'exit').then(() => child.exitCode ?? exitCodeOf(child.signalCode)),
    kill: (signal) => void child.kill(signal),
  };
}

function exitCodeOf(signal: NodeJS.Signals | null): number {
  return 128 + constants.signals[signal ?? 'SIGKILL'];
}

function quote(word: string): string {
  return `'${word.replaceAll("'", `'\\''`)}'`;
}

function printfFormat(input: string | Buffer): string {
  return Buffer.from(input)
    .toString('latin1')
    .replace(/[^\w ./]/g, (byte) => `\\${byte.charCodeAt(0).toString(8).padStart(3, '0')}`);
}

/** It has one user at a time, and a process group of its own. It ends when its stdin closes, as when this process dies. */
export class Shell {
  static readonly #idle = new Set<Shell>();
  readonly #envKey: string;
  readonly #child: ChildProcessWithoutNullStreams;
  /** Only the shell holds this pipe, on which it gives exit codes. */
  readonly #codes: Readable;
  #idleTimer: NodeJS.Timeout | undefined;

  static take(env: Environment): Shell {
    const envKey = JSON.stringify(env);
    const shell = [...Shell.#idle].findLast((each) => each.#envKey === envKey) ?? new Shell(env, envKey);
    shell.#setIdle(false);
    return shell;
  }

  private constructor(env: Environment, envKey: string) {
    this.#envKey = envKey;
    const stdio = ['pipe', 'pipe', 'pipe', 'pipe'] satisfies 'pipe'[];
    this.#child = spawn('/bin/sh', [], { cwd: '/', env, detached: true, stdio }).on('error', () => undefined);
    if (this.#child.pid === undefined) throw new Error(NOT_STARTED);
    this.#codes = this.#child.stdio[3] as Readable;
    this.#child.on('exit', () => Shell.#idle.delete(this));
    for (const pipe of this.#child.stdio) pipe?.on('error', () => undefined);
    this.#child.unref();
  }

  /** Sends a script, and doesn't wait for it. With the braces, one that is cut short doesn't run. */
  tell(script: string): void {
    this.#child.stdin.write(`{ ${script}\n}\n`);
  }

  /** Runs a last script, after which the shell is free for others. */
  finishWith(script: string): Running {
    const child = this.#child;
    const mark = MARK_START + randomUUID();
    const printMark = `printf '${printfFormat(mark)}'`;
    // `hash -r` makes the shell search the PATH anew.
    this.tell(`hash -r; { ${script}; } 3>&-; echo $? >&3; ${printMark}; ${printMark} >&2`);
    const [stdout, stderr] = [readUntil(child.stdout, mark), readUntil(child.stderr, mark)];
    let killedBy: NodeJS.Signals | undefined;
    let hasEnded = false;
    const exitCode = Promise.all([this.#nextExitCode(), stdout.done, stderr.done]).then(([code]) => {
      hasEnded = true;
      if (killedBy) return exitCodeOf(killedBy);
      if (code === undefined) throw new Error("A shell of Coppice's own has ended");
      this.release();
      return code;
    });
    const kill = (signal: NodeJS.Signals): void => {
      if (hasEnded || killedBy) return;
      killedBy = signal;
      if (this.#isRunning && child.pid) killGroup(child.pid, signal);
    };
    return { stdout: stdout.output, stderr: stderr.output, exitCode, kill };
  }

  release(): void {
    if (this.#isRunning) this.#setIdle(true);
  }

  /** Undefined if the shell has ended. */
  #nextExitCode(): Promise<number | undefined> {
    const codes = this.#codes;
    return new Promise((resolve) => {
      const finish = (line?: Buffer | boolean): void => {
        codes.off('data', finish).off('close', finish);
        resolve(Buffer.isBuffer(line) ? Number(line) : undefined);
      };
      if (codes.destroyed) finish();
      else codes.on('data', finish).on('close', finish);
    });
  }

  get #isRunning(): boolean {
    return this.#child.exitCode === null && this.#child.signalCode === null;
  }

  /** An idle shell doesn't keep this process alive. */
  #setIdle(isIdle: boolean): void {
    for (const pipe of this.#child.stdio.slice(1)) (pipe as Socket)[isIdle ? 'unref' : 'ref']();
    clearTimeout(this.#idleTimer);
    if (!isIdle) return void Shell.#idle.delete(this);
    Shell.#idle.add(this);
    this.#idleTimer = setTimeout(() => {
      Shell.#idle.delete(this);
      this.#child.stdin.end();
    }, IDLE_MS).unref();
  }
}

/** What comes before the mark, or before the source closes. */
function readUntil(source: Readable, mark: string): { output: Readable; done: Promise<void> } {
  let isDone = false;
  const resume = (): void => void (isDone || source.resume());
  const output = new Readable({ read: resume }).on('close', resume);
  const done = new Promise<void>((resolve) => {
    let held: Buffer = Buffer.alloc(0);
    const finish = (): void => {
      isDone = true;
      source.off('data', take).off('close', finish).resume();
      output.push(null);
      resolve();
    };
    const take = (chunk: Buffer): void => {
      const bytes = Buffer.concat([held, chunk]);
      const markAt = bytes.indexOf(mark);
      const possibleAt = bytes.indexOf(MARK_START, -mark.length);
      const end = markAt >= 0 ? markAt : possibleAt >= 0 ? possibleAt : bytes.length;
      held = bytes.subarray(end);
      if (end > 0 && !output.destroyed && !output.push(bytes.subarray(0, end))) source.pause();
      if (markAt >= 0) finish();
    };
    if (source.destroyed) finish();
    else source.on('data', take).on('close', finish);
  });
  return { output, done };
}
