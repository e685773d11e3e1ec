import { readdir, stat } from 'node:fs/promises';
import { homedir } from 'node:os';
import { join, resolve } from 'node:path';
import type { CoppiceError } from '@coppice/protocol';
import { cannotRead } from './lines';

export interface Found {
  readonly path: string;
  /** It was given by its own name, and not come across in a folder. */
  readonly isNamed: boolean;
  /** It is a folder that can't be listed. */
  readonly error?: CoppiceError;
}

const TRANSCRIPT_NAME = /\.jsonl(\.gz|\.zst)?$/i;

/** The named files, and the transcripts at any depth in the named folders, each once. */
export async function findTranscripts(paths: readonly string[]): Promise<Found[]> {
  const found = new Map<string, Found>();
  for (const path of paths.map((given) => resolve(given))) {
    const files = (await isFolder(path)) ? walk(path) : [{ path, isNamed: true }];
    for await (const file of files) found.set(file.path, file);
  }
  return [...found.values()];
}

/** Where each agent keeps its sessions, of those that exist. */
export async function usualFolders(env: Readonly<Record<string, string | undefined>>): Promise<string[]> {
  const home = env['HOME'] || homedir();
  const codex = env['CODEX_HOME'] || join(home, '.codex');
  const profiles = join(home, '.veyyon', 'profiles');
  const profileNames = (await isFolder(profiles)) ? await readdir(profiles) : [];
  const folders = [
    ...profileNames.sort().map((name) => join(profiles, name, 'agent', 'sessions')),
    join(env['XDG_DATA_HOME'] || join(home, '.local', 'share'), 'veyyon', 'sessions'),
    join(home, '.omp', 'agent', 'sessions'),
    join(env['PI_CODING_AGENT_DIR'] || join(home, '.pi', 'agent'), 'sessions'),
    join(env['CLAUDE_CONFIG_DIR'] || join(home, '.claude'), 'projects'),
    join(codex, 'sessions'),
    join(codex, 'archived_sessions'),
  ];
  const exist = await Promise.all(folders.map(isFolder));
  return folders.filter((_, index) => exist[index]);
}

/** Links to folders aren't followed, so it can't go round in a circle. */
async function* walk(folder: string): AsyncGenerator<Found> {
  try {
    const children = await readdir(folder, { withFileTypes: true });
    for (const child of children.sort((a, b) => (a.name < b.name ? -1 : 1))) {
      const path = join(folder, child.name);
      if (child.isDirectory()) yield* walk(path);
      else if (TRANSCRIPT_NAME.test(child.name)) yield { path, isNamed: false };
    }
  } catch (error) {
    yield { path: folder, isNamed: false, error: cannotRead(error) };
  }
}

async function isFolder(path: string): Promise<boolean> {
  return (await stat(path).catch(() => undefined))?.isDirectory() ?? false;
}
