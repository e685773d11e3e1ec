// Runs git for Coppice's own work: the index of changes, and worktrees. The model's `git` tool is in read-only.ts.
import { isUtf8 } from 'node:buffer';
import { lstatSync, type Stats } from 'node:fs';
import type { Environment } from '@coppice/profile';
import { launchGit } from './launch-git';

/** No hook or monitor of the user's runs, and nothing goes on in the background. */
const SETTINGS = [
  'core.hooksPath=/dev/null',
  'core.fsmonitor=',
  'core.splitIndex=false',
  'core.safecrlf=false',
  'gc.auto=0',
  'maintenance.auto=false',
  'commit.gpgSign=false',
];

export const COPPICE_EMAIL = 'coppice@localhost';
const COMMITTED_BY_COPPICE = { GIT_COMMITTER_NAME: 'Coppice', GIT_COMMITTER_EMAIL: COPPICE_EMAIL };
export const AUTHORED_BY_COPPICE = { GIT_AUTHOR_NAME: 'Coppice', GIT_AUTHOR_EMAIL: COPPICE_EMAIL };

/** A path from the top of a work tree, with a character for each byte, so that any file name survives. */
export type GitPath = string;

export function pathOnDisk(top: string, path: GitPath): Buffer {
  return Buffer.concat([Buffer.from(`${top}/`), Buffer.from(path, 'latin1')]);
}

export function lstatOf(top: string, path: GitPath): Stats | undefined {
  try {
    return lstatSync(pathOnDisk(top, path), { throwIfNoEntry: false });
  } catch {
    return undefined;
  }
}

export function folderOf(path: GitPath): GitPath {
  return path.slice(0, Math.max(path.lastIndexOf('/'), 0));
}

export function isIgnoreFile(path: GitPath): boolean {
  return /(^|\/)\.gitignore$/.test(path);
}

export function pathAsText(path: GitPath): string {
  return Buffer.from(path, 'latin1').toString();
}

export function asGitPath(name: string): GitPath {
  return Buffer.from(name).toString('latin1');
}

export function isTextPath(path: GitPath): boolean {
  return isUtf8(Buffer.from(path, 'latin1'));
}

export function joinPaths(paths: readonly GitPath[]): Buffer {
  return Buffer.from(paths.map((path) => `${path}\0`).join(''), 'latin1');
}

export interface StatusEntry {
  /** That of a nested repository ends in a slash. */
  readonly path: GitPath;
  readonly isTracked: boolean;
  /** HEAD doesn't have it. */
  readonly isNew: boolean;
  /** The index differs from HEAD. */
  readonly isStaged: boolean;
  /** It differs from the index, and not only from HEAD. */
  readonly isUnstaged: boolean;
  readonly isDeleted: boolean;
}

export interface TreeEntry {
  readonly kind: 'file' | 'executable' | 'link' | 'folder' | 'submodule';
  readonly id: string;
}

export interface TreeChange {
  readonly path: GitPath;
  readonly before: TreeEntry | undefined;
  readonly after: TreeEntry | undefined;
}

const KINDS = new Map<string, TreeEntry['kind']>([
  ['100644', 'file'],
  ['100755', 'executable'],
  ['120000', 'link'],
  ['040000', 'folder'],
  ['160000', 'submodule'],
]);

function entryOf(mode = '', id = ''): TreeEntry | undefined {
  const kind = KINDS.get(mode);
  return kind && { kind, id };
}

export class GitError extends Error {
  constructor(
    message: string,
    readonly exitCode: number | null,
    readonly output: Buffer,
  ) {
    super(message);
  }
}

export class Git {
  private constructor(
    readonly cwd: string,
    readonly env: Environment,
    readonly signal: AbortSignal | undefined,
    readonly settings: readonly string[] = SETTINGS,
  ) {}

  /** Of the user's `GIT_` variables, only those for settings and identity count. Others could name another repository. */
  static in(cwd: string, env: Environment, signal?: AbortSignal): Git {
    const isKept = ([name]: [string, unknown]): boolean => /^(?!GIT_)|^GIT_(CONFIG_|AUTHOR_)/.test(name);
    const kept = Object.fromEntries(Object.entries(env).filter(isKept));
    return new Git(cwd, { ...kept, LC_ALL: 'C', GIT_TERMINAL_PROMPT: '0' }, signal);
  }

  with(variables: Environment): Git {
    return new Git(this.cwd, { ...this.env, ...variables }, this.signal, this.settings);
  }

  /** Each is `name=value`. */
  withSettings(settings: readonly string[]): Git {
    return new Git(this.cwd, this.env, this.signal, [...this.settings, ...settings]);
  }

  /** For work that needs no checkout, since that may be about to go. */
  inGitDir(gitDir: string): Git {
    return new Git(gitDir, this.env, this.signal, this.settings);
  }

  async run(args: readonly string[], input?: string | Buffer): Promise<Buffer> {
    const settings = this.settings.flatMap((setting) => ['-c', setting]);
    // With -C, a missing directory gets git's own message, and not the error of a missing program.
    const { exitCode, stdout, stderr } = await launchGit({
      args: ['-C', this.cwd, ...settings, ...args],
      env: this.env,
      input,
      signal: this.signal,
    });
    if (exitCode === 0) return stdout;
    const reason = stderr.trim().replace(/^(fatal|error): /, '') || 'it gave no reason';
    throw new GitError(`git ${args[0]} failed: ${reason}`, exitCode, stdout);
  }

  async text(args: readonly string[], input?: string | Buffer): Promise<string> {
    return (await this.run(args, input)).toString().replace(/\n$/, '');
  }

  /** For a question that git answers with its exit code. Undefined for no. */
  ask(args: readonly string[], input?: string): Promise<string | undefined> {
    return this.text(args, input).catch((error: unknown) => {
      if (error instanceof GitError && error.exitCode === 1) return undefined;
      throw error;
    });
  }

  /** For a command that is given `-z`. */
  async paths(args: readonly string[], input?: Buffer): Promise<GitPath[]> {
    return (await this.run(args, input)).toString('latin1').split('\0').slice(0, -1);
  }

  async status(): Promise<StatusEntry[]> {
    const options = ['--porcelain', '-z', '--no-renames', '--untracked-files=all', '--ignore-submodules=all'];
    return (await this.paths(['status', ...options])).map((line) => ({
      path: line.slice(3),
      isTracked: line[1] !== '?',
      isNew: /^(\?\?|A.|.A|DU)/.test(line),
      isStaged: /^[^ ?]/.test(line),
      isUnstaged: line[1] !== ' ',
      // A file that only the other side of a merge has deleted is still there.
      isDeleted: /^([^U]D|D )/.test(line),
    }));
  }

  /** Removals come first, so that a file and a folder can trade places. */
  async updateIndex(removed: readonly GitPath[], added: readonly GitPath[]): Promise<void> {
    const update = (options: string[], paths: readonly GitPath[]): Promise<unknown> | undefined =>
      paths.length > 0
        ? this.run(['update-index', ...options, '-z', '--stdin'], joinPaths(paths))
        : undefined;
    await update(['--force-remove'], removed);
    await update(['--add', '--remove', '--replace'], added);
  }

  /** Gives these paths of the index the versions that a commit has, or none. */
  async resetIndex(paths: readonly GitPath[], commit = 'HEAD'): Promise<void> {
    if (paths.length === 0) return;
    const args = ['reset', '--quiet', '--pathspec-from-file=-', '--pathspec-file-nul', commit];
    await this.with({ GIT_LITERAL_PATHSPECS: '1' }).run([...args, '--'], joinPaths(paths));
  }

  /** Folders are among the changes. A path that is a file on one side and a folder on the other comes twice. */
  async diffTrees(before: string, after: string): Promise<TreeChange[]> {
    const fields = await this.paths(['diff-tree', '-r', '-t', '-z', '--no-renames', before, after]);
    return Array.from({ length: fields.length / 2 }, (_, index) => {
      const [oldMode, newMode, oldId, newId] = fields[index * 2]?.slice(1).split(' ') ?? [];
      return {
        path: fields[index * 2 + 1] ?? '',
        before: entryOf(oldMode, oldId),
        after: entryOf(newMode, newId),
      };
    });
  }

  /** The paths must be UTF-8. One that the tree lacks is left out. */
  async treeEntries(tree: string, paths: readonly GitPath[]): Promise<Map<GitPath, TreeEntry | undefined>> {
    const args = ['ls-tree', '-z', tree, '--', ...paths.map(pathAsText)];
    const lines = await this.with({ GIT_LITERAL_PATHSPECS: '1' }).paths(args);
    return new Map(
      lines.map((line) => {
        const [mode, , id] = line.split(/[ \t]/, 3);
        return [line.slice(line.indexOf('\t') + 1), entryOf(mode, id)];
      }),
    );
  }

  /** Gives the ids of their bytes, in order. The paths must be UTF-8. */
  async storeFiles(paths: readonly GitPath[]): Promise<string[]> {
    return (await this.text(['hash-object', '-w', '--no-filters', '--', ...paths.map(pathAsText)])).split(
      '\n',
    );
  }

  /** By id. A missing object is left out. */
  async objectSizes(ids: readonly string[]): Promise<Map<string, number>> {
    const lines = (await this.text(['cat-file', '--batch-check'], ids.join('\n'))).split('\n');
    const found = lines.map((line) => line.split(' ')).filter((words) => words.length === 3);
    return new Map(found.map(([id = '', , size]) => [id, Number(size)]));
  }

  /** By id. A missing object is left out. */
  async readObjects(ids: readonly string[]): Promise<Map<string, Buffer>> {
    const output = await this.run(['cat-file', '--batch'], ids.join('\n'));
    const objects = new Map<string, Buffer>();
    for (let at = 0; at < output.length;) {
      const start = output.indexOf('\n', at) + 1;
      const [id = '', , size] = output.toString('latin1', at, start - 1).split(' ');
      if (size !== undefined) objects.set(id, output.subarray(start, start + Number(size)));
      at = size === undefined ? start : start + Number(size) + 1;
    }
    return objects;
  }

  /** Moves no branch. */
  commitTree(
    tree: string,
    parents: readonly string[],
    message: string,
    author: Environment = AUTHORED_BY_COPPICE,
  ): Promise<string> {
    const args = ['commit-tree', tree, ...parents.flatMap((parent) => ['-p', parent])];
    return this.with({ ...COMMITTED_BY_COPPICE, ...author }).text(args, `${message}\n`);
  }
}
