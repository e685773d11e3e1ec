import { realpath } from 'node:fs/promises';
import { dirname, join, sep } from 'node:path';
import type { ModelAccess } from '@coppice/models';
import { type CommandFile, findCommands } from '@coppice/profile';
import { CommandKind } from '@coppice/protocol';

/** Every request carries the list. */
const MAX_LIST_BYTES = 32 * 1024;

const PREFACE = `# Skills

Each of these files tells how to do one kind of task. When a task fits a description, read that file first, and follow it. Paths in it are relative to its folder.`;

export interface Skills {
  /** For the system prompt; empty with no skill. */
  readonly instructions: string;
  readonly folders: string[];
  readonly warnings: string[];
}

export async function gatherSkills({ profile, env }: ModelAccess, cwd: string): Promise<Skills> {
  const commands = await findCommands({ cwd, profileDir: profile.dir, env });
  const skills = commands.filter(({ kind }) => kind === CommandKind.SKILL);
  const all = skills
    .filter(({ isForModel }) => isForModel)
    .map(({ name, path, description }) => `- ${name} (${path}): ${description}`);
  let bytes = 0;
  const lines = all.filter((line) => (bytes += Buffer.byteLength(line)) <= MAX_LIST_BYTES);
  const warnings = skills.flatMap(({ problem }) => (problem ? [`A skill was skipped. ${problem}`] : []));
  if (lines.length < all.length) {
    warnings.push(
      `The model is told of ${lines.length} of ${all.length} skills, since their list has a limit of ${MAX_LIST_BYTES / 1024} KB. All work as /NAME.`,
    );
  }
  return {
    instructions: lines.length > 0 ? `${PREFACE}\n\n${lines.join('\n')}` : '',
    folders: (await Promise.all(skills.map(readableFolder))).flat(),
    warnings,
  };
}

/** A link in a repository mustn't open what lies outside it. */
async function readableFolder({ path, projectRoot }: CommandFile): Promise<string[]> {
  const real = (name: string): Promise<string> => realpath(name).catch(() => name);
  const folder = await real(dirname(path));
  return !projectRoot || folder.startsWith(join(await real(projectRoot), sep)) ? [folder] : [];
}
