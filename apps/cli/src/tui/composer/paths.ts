import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** A path as a terminal or a person writes it: in quotes, or with its spaces escaped. */
export function unquotedPath(text: string): string {
  const written = text.trim();
  return /^(["'])(.*)\1$/.exec(written)?.[2] ?? written.replace(/\\(.)/g, '$1');
}

export function resolvedPath(directory: string, path: string): string {
  return resolve(directory, path.replace(/^~(?=\/|$)/, homedir));
}

export function withTilde(path: string): string {
  const home = homedir();
  return path === home || path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
