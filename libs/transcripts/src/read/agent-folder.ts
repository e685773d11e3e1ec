import { basename, dirname, resolve } from 'node:path';

/** The folder of the agent that wrote a transcript: the one that holds its `sessions`. */
export function agentFolderOf(path: string): string | undefined {
  for (let folder = dirname(resolve(path)); folder !== dirname(folder); folder = dirname(folder)) {
    if (/^(archived_)?sessions$/.test(basename(folder))) return dirname(folder);
  }
  return undefined;
}
