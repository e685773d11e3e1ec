import { homedir } from 'node:os';
import { resolve } from 'node:path';

/** A path as a terminal or a person writes it: in quotes, or with its spaces escaped. */
export function unquotedPath(text: string): string {
  const written = text.trim();
  return /^(["'])(.*)\1$/.exec(written)?.[2] ?? written.replace(/\\(.)/g, '$1');
}

export function resolvedPath(directory: string, path: string): string {
  return resolve(directory, withoutTilde(path));
}

/** A path after a slash command, where no shell has unquoted it or expanded its `~`. */
export function typedPath(text: string): string {
  return withoutTilde(unquotedPath(text));
}

function withoutTilde(path: string): string {
  return path.replace(/^~(?=\/|$)/, homedir);
}

export function withTilde(path: string): string {
  const home = homedir();
  return path === home || path.startsWith(`${home}/`) ? `~${path.slice(home.length)}` : path;
}
