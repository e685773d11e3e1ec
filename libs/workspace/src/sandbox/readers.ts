// `grep`, `find` and `git` open files by their paths. A command that swapped a folder for a symlink at the right moment
// could lead them to what it mustn't read. So beside a command they are confined too, and otherwise they cost nothing.
import { isWithin } from '@coppice/tools';
import type { CleanUps } from './shared';

/** What to put before a program's own words, to run it in this folder. */
export type ReaderPrefix = (cwd: string) => string[];

/** Keeps unconfined reads and sandboxed commands in the same folders apart. */
export class Readers {
  readonly #commands = new Set<{ readonly folders: readonly string[] }>();
  readonly #unconfined = new Map<Promise<unknown>, readonly string[]>();

  /** Resolves once a command that writes in these folders may start. */
  async admitCommand(folders: readonly string[], cleanUps: CleanUps): Promise<void> {
    const command = { folders };
    this.#commands.add(command);
    cleanUps.push(() => this.#commands.delete(command));
    await Promise.allSettled(
      [...this.#unconfined].flatMap(([read, roots]) => (overlap(roots, folders) ? [read] : [])),
    );
  }

  async read<Result>(
    roots: readonly string[],
    confine: () => Promise<ReaderPrefix>,
    work: (prefix?: ReaderPrefix) => Promise<Result>,
  ): Promise<Result> {
    if ([...this.#commands].some(({ folders }) => overlap(roots, folders))) return work(await confine());
    const read = work();
    this.#unconfined.set(read, roots);
    return read.finally(() => this.#unconfined.delete(read));
  }
}

function overlap(some: readonly string[], others: readonly string[]): boolean {
  return some.some((one) => others.some((other) => isWithin(one, other) || isWithin(other, one)));
}
