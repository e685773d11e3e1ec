import { readdir, stat } from 'node:fs/promises';
import { basename, dirname, join, relative } from 'node:path';
import { isStrayLink, readWhole, statIfAny, STRAY_LINK } from '@coppice/profile';
import { type Command, CommandKind, describeError } from '@coppice/protocol';
import { commandPlaces, type Place, type CommandScope } from './command-places';
import { splitFrontMatter } from './front-matter';

const MAX_FILE_BYTES = 256 * 1024;
const MAX_NAME_CHARACTERS = 128;
const MAX_DESCRIPTION_CHARACTERS = 1024;
const MAX_HINT_CHARACTERS = 200;
/** These two bound a search that links lead in circles, or into a large tree. */
const MAX_DEPTH = 3;
const MAX_ENTRIES_A_PLACE = 5000;

export interface CommandFile extends Command {
  /** The file without its front matter. */
  readonly body: string;
  /** A skill that the model may take up by itself. */
  readonly isForModel: boolean;
  readonly projectRoot: string | undefined;
}

/** The prompt files and skills of a directory and its user, the nearest first. A bad file is one with a problem. */
export async function findCommands(scope: CommandScope): Promise<CommandFile[]> {
  const places = await commandPlaces(scope);
  const found = await Promise.all(places.map(readPlace));
  const byName = new Map<string, CommandFile>();
  for (const command of found.flat()) if (!byName.has(command.name)) byName.set(command.name, command);
  return [...byName.values()];
}

/** The one spelling of a command's name. */
export function commandName(written: string): string {
  return written
    .normalize()
    .toLowerCase()
    .replace(/[^\p{L}\p{N}\p{M}_.:-]+/gu, '-')
    .slice(0, MAX_NAME_CHARACTERS)
    .toWellFormed();
}

async function readPlace(place: Place): Promise<CommandFile[]> {
  const commands: CommandFile[] = [];
  let entriesLeft = MAX_ENTRIES_A_PLACE;

  async function visit(dir: string, depth: number): Promise<void> {
    const all = await readdir(dir).catch((): string[] => []);
    const names = all.filter((name) => !name.startsWith('.') && name !== 'node_modules').sort();
    const skill = place.kind === CommandKind.SKILL && names.find((name) => /^skill\.md$/i.test(name));
    // What else a skill's folder holds belongs to that skill.
    for (const name of skill && depth > 0 ? [skill] : names) {
      if (entriesLeft-- <= 0) return;
      const path = join(dir, name);
      const stats = await stat(path).catch(() => undefined);
      const isCommand = place.kind === CommandKind.SKILL ? name === skill : /\.md$/i.test(name);
      if (stats?.isFile() && isCommand) commands.push(await readCommand(place, path));
      else if (stats?.isDirectory() && depth < MAX_DEPTH) await visit(path, depth + 1);
    }
  }

  if (statIfAny(place.dir)) await visit(place.dir, 0);
  return commands;
}

async function readCommand({ kind, dir, projectRoot }: Place, path: string): Promise<CommandFile> {
  const isSkill = kind === CommandKind.SKILL;
  const nameByPath = isSkill
    ? basename(dirname(path))
    : relative(dir, path).slice(0, -'.md'.length).replaceAll('/', ':');
  const known = { kind, path, projectRoot, name: commandName(nameByPath) };
  try {
    if (projectRoot && (await isStrayLink(path, projectRoot))) throw new Error(`${path} ${STRAY_LINK}`);
    const { field, body } = splitFrontMatter(path, await readWhole(path, MAX_FILE_BYTES));
    if (!body && !field('description')) throw new Error(`${path} is empty.`);
    const description = field('description') || (body.split('\n', 1)[0] ?? '').replace(/^#+\s*/, '');
    return {
      ...known,
      name: (isSkill && commandName(field('name'))) || known.name,
      description: description.slice(0, MAX_DESCRIPTION_CHARACTERS).toWellFormed(),
      argumentHint: field('argument-hint').slice(0, MAX_HINT_CHARACTERS).toWellFormed(),
      problem: '',
      body: body || description,
      isForModel: isSkill && !/^(true|yes)$/i.test(field('disable-model-invocation')),
    };
  } catch (error) {
    const problem = describeError(error);
    return { ...known, description: '', argumentHint: '', problem, body: '', isForModel: false };
  }
}
