// The files of instructions that a session's system prompt holds.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { type Environment, projectFolders, userDir } from '@coppice/profile';
import type { InstructionFile, MemoryNote } from '@coppice/protocol';
import { newInstructions } from '@coppice/thread';
import { CODEX_NAMES, findNamed } from './file-names';
import { InstructionReader, type ProjectPlace } from './instruction-reader';

export interface UsersPlaces {
  readonly profileDir: string;
  readonly env: Environment;
  /** See ReadProjectRequest. */
  readonly profileInstructions?: MemoryNote | undefined;
}

/** From the general to the particular: the user's own, and then each folder's from the root down to `cwd`. */
export async function instructionsAtStart(
  place: ProjectPlace,
  { profileDir, env, profileInstructions: given }: UsersPlaces,
): Promise<InstructionFile[]> {
  const reader = new InstructionReader(place);
  const addUsers = async (folder: string, names: readonly string[]): Promise<void> =>
    reader.addUsers((await Promise.all(names.map((name) => findNamed(folder, name)))).flat());
  await addUsers(env['CLAUDE_CONFIG_DIR'] || join(userDir(env), '.claude'), ['CLAUDE.md']);
  await addUsers(env['CODEX_HOME'] || join(userDir(env), '.codex'), CODEX_NAMES);
  if (given && !existsSync(given.path)) await reader.addUsersText(given.path, given);
  else await addUsers(profileDir, ['AGENTS.md']);
  for (const folder of await projectFolders(place.cwd)) await reader.addFolder(folder, '');
  return newInstructions(reader.files, []);
}
