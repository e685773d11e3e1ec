import { finished } from 'node:stream/promises';
import { describeError } from '@coppice/protocol';
import { launch } from '../process/shell';
import type { ReaderPrefix } from '../sandbox/readers';

const SEARCH_TIME_LIMIT_SECONDS = 60;
const MEMORY_LIMIT_KB = 1024 * 1024;
/** The system enforces these limits, so they hold even if this process is killed. */
const WITH_LIMITS = `{ ulimit -c 0; ulimit -d ${MEMORY_LIMIT_KB}; ulimit -t "$0"; } 2>/dev/null
cd "$1" || exit 126; shift; exec "$@"`;

export const UNFINISHED_NOTE = 'The search was too large to finish. Give a narrower path.';

/** What all the runs of ripgrep for one search share. */
export interface Search {
  readonly signal: AbortSignal;
  /** On the clock of `performance.now()`. From then on, the search returns what it has. */
  readonly deadlineMs: number;
  /** What the model should know of places that were left out. */
  readonly notes: Set<string>;
  /** Set while a sandboxed command may be changing the folders. */
  readonly prefix?: ReaderPrefix | undefined;
}

export function startSearch(signal: AbortSignal, prefix?: ReaderPrefix): Search {
  return {
    signal,
    prefix,
    deadlineMs: performance.now() + SEARCH_TIME_LIMIT_SECONDS * 1000,
    notes: new Set(),
  };
}

export interface RipgrepRun {
  readonly args: readonly string[];
  readonly cwd: string;
  readonly cpuLimitSeconds?: number;
  /** Gets each error or debug message, without its `rg: `. */
  readonly onMessage: (message: string) => void;
}

export class RipgrepLimitError extends Error {}

/** Yields ripgrep's output as it comes. Leaving the loop kills the process, as do a stop and the deadline. */
export async function* runRipgrep(run: RipgrepRun, search: Search): AsyncGenerator<Buffer> {
  const { args, cwd, cpuLimitSeconds = SEARCH_TIME_LIMIT_SECONDS, onMessage } = run;
  const command = [...(search.prefix?.(cwd) ?? []), await ripgrepPath(), '--no-config', ...args];
  search.signal.throwIfAborted();
  const child = launch({
    argv: ['/bin/sh', '-c', WITH_LIMITS, String(cpuLimitSeconds), cwd, ...command],
    env: {},
  });
  const ended = Promise.all([child.exitCode, finished(child.stderr)]).then(([code]) => code, describeError);
  const kill = (): void => child.kill('SIGKILL');
  // A reader that was started ahead may never come back, so an abort has to free everything.
  const abort = (): void => {
    clearTimeout(timer);
    kill();
    child.stdout.destroy(search.signal.reason as Error);
  };
  child.stdout.on('error', () => undefined);
  search.signal.addEventListener('abort', abort);
  let isLate = false;
  const timer = setTimeout(() => {
    isLate = true;
    kill();
  }, search.deadlineMs - performance.now());

  // A message may have several lines, as a file's name may.
  let unread = '\n';
  child.stderr.setEncoding('utf8').on('data', (text: string) => {
    const messages = (unread + text).split('\nrg: ');
    unread = messages.pop() ?? '';
    for (const message of messages) if (message !== '') onMessage(message);
  });
  let ending: number | string;
  try {
    yield* child.stdout as AsyncIterable<Buffer>;
    ending = await ended;
  } finally {
    clearTimeout(timer);
    search.signal.removeEventListener('abort', abort);
    kill();
  }
  search.signal.throwIfAborted();
  if (isLate) return void search.notes.add(UNFINISHED_NOTE);
  if (typeof ending === 'string') throw new Error(`ripgrep couldn't be run: ${ending}`);
  if (ending > 128) throw new RipgrepLimitError('The search took too much time or memory.');
  // 1 means no match, or that bubblewrap failed, and 2 that there was an error message.
  if (ending > 2 || unread.startsWith('\nbwrap: '))
    throw new Error(`ripgrep couldn't be run: ${unread.trim()}`);
  if (unread.trim() !== '') onMessage(unread.trimEnd());
}

/** The package throws on import if its program is missing, and that mustn't keep the other tools from loading. */
async function ripgrepPath(): Promise<string> {
  const found = await import('@vscode/ripgrep').catch(() => undefined);
  if (found) return found.rgPath;
  throw new Error(
    `Searching needs ripgrep, and its package @vscode/ripgrep-${process.platform}-${process.arch} is missing. ` +
      'Install Coppice again on this machine, without --omit=optional, and restart it.',
  );
}
