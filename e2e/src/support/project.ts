// A project on disk, for the tests of recorded changes and of worktrees.
import { execFileSync } from 'node:child_process';
import { lstatSync, mkdirSync, readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';

export function git(cwd: string, ...args: string[]): string {
  const identity = ['-c', 'user.name=Test', '-c', 'user.email=test@example.com'];
  return execFileSync('git', [...identity, ...args], { cwd, encoding: 'utf8', stdio: 'pipe' }).trimEnd();
}

export function putFiles(cwd: string, files: Record<string, string | Buffer>): void {
  for (const [path, content] of Object.entries(files)) {
    mkdirSync(dirname(join(cwd, path)), { recursive: true });
    writeFileSync(join(cwd, path), content);
  }
}

/** Makes the folder a repository whose one commit has these files. */
export function commitFiles(cwd: string, files: Record<string, string | Buffer>): string {
  putFiles(cwd, files);
  git(cwd, 'init', '--quiet', '--initial-branch=main');
  git(cwd, 'add', '--all');
  git(cwd, 'commit', '--quiet', '--message=First');
  return cwd;
}

/** Each file's bytes as Latin-1, and each symlink as `-> TARGET`. With `modes`, a file begins with its mode. */
export function filesIn(cwd: string, { modes = false } = {}, folder = ''): Record<string, string> {
  const entries = readdirSync(join(cwd, folder)).flatMap((name): [string, string][] => {
    const path = join(folder, name);
    const stats = lstatSync(join(cwd, path));
    if (name === '.git') return [];
    if (stats.isDirectory()) return Object.entries(filesIn(cwd, { modes }, path));
    if (stats.isSymbolicLink()) return [[path, `-> ${readlinkSync(join(cwd, path))}`]];
    const mode = modes ? `${(stats.mode & 0o777).toString(8)} ` : '';
    return [[path, mode + readFileSync(join(cwd, path), 'latin1')]];
  });
  return Object.fromEntries(entries);
}

/** What Coppice must never change in a person's checkout. Its own branches are left out. */
export function gitState(cwd: string): object {
  const refs = git(cwd, 'for-each-ref').split('\n');
  return {
    index: readFileSync(join(cwd, '.git/index'), 'base64'),
    head: readFileSync(join(cwd, '.git/HEAD'), 'utf8'),
    refs: refs.filter((line) => !line.includes('refs/heads/coppice/')),
    stash: git(cwd, 'stash', 'list'),
  };
}
