// A subfolder's instructions, which come with the result of the first call that reaches it.
import { dirname, relative, resolve } from 'node:path';
import { projectFolders } from '@coppice/profile';
import type { InstructionFile, Instructions, ToolResult } from '@coppice/protocol';
import { isForModel, newInstructions } from '@coppice/thread';
import { classifyPath, isPrivate, isWithin, type Masker } from '@coppice/tools';
import type { Access } from '../approval/access';
import { CHANGES_DIRECTORY, findCommandPaths } from '../approval/command-paths';
import { showPath } from '../files/place';
import { Git } from '../git/git';
import { withoutProgramsIn } from '../git/read-only';
import type { CallScope } from '../toolbox-contract';
import { InstructionReader, maskFile, mayHaveInstructions, type ProjectPlace } from './instruction-reader';

/** For one call. The rest come with a later call that reaches them. */
const MAX_FOLDERS_LOOKED_AT = 500;
const MAX_FOLDERS_BROUGHT = 8;
const ENOUGH_CHARACTERS = 64 * 1024;
const IGNORE_CHECK_MS = 2000;
/** What is in these was written by others, for work on their own projects. */
const DEPENDENCIES = /(?:^|\/)(?:node_modules|bower_components|site-packages|\.venv|\.git|\.claude)(?:\/|$)/i;

export class SubfolderInstructions {
  readonly #scope: CallScope;
  readonly #place: Pick<ProjectPlace, 'cwd' | 'known' | 'policy'>;
  readonly #access: Access;
  readonly #masker: Masker;

  constructor(
    scope: CallScope,
    place: Pick<ProjectPlace, 'cwd' | 'known' | 'policy'>,
    access: Access,
    masker: Masker,
  ) {
    this.#scope = scope;
    this.#place = place;
    this.#access = access;
    this.#masker = masker;
  }

  /** Those that the model must read before this edit is made. A script isn't held up, since it would fail half done. */
  async beforeEdit(): Promise<Instructions | undefined> {
    const access = this.#access;
    if (access.kind !== 'write' || this.#scope.isForScript) return undefined;
    // Outside the session's directory, nothing is read until the user has approved.
    const paths = access.places.map(({ real }) => real).filter((path) => isWithin(this.#place.cwd, path));
    const found = await this.#find(paths);
    return found?.files.some(isForModel) ? found : undefined;
  }

  /** It never rejects, since the call has run. */
  async addTo(result: ToolResult): Promise<ToolResult> {
    const changed = result.fileChanges.map(({ path }) => resolve(this.#place.cwd, path));
    const instructions = await this.#namedPaths()
      .then((named) => this.#find([...named, ...changed.map((path) => dirname(path))]))
      .catch(() => undefined);
    return instructions ? { ...result, instructions } : result;
  }

  async #namedPaths(): Promise<string[]> {
    const access = this.#access;
    if ('places' in access) return access.places.map(({ real }) => real);
    if (access.kind !== 'command' || !this.#scope.knownInstructions) return [];
    const base = { cwd: this.#place.cwd, home: this.#scope.env['HOME'] };
    return (await findCommandPaths(access.script, base, 'arguments'))
      .flatMap(({ command, paths }) =>
        paths.filter(({ use }) => use !== 'none' || CHANGES_DIRECTORY.has(command?.[0] ?? '')),
      )
      .filter(({ exists }) => exists)
      .map(({ place }) => place.real);
  }

  /** Takes paths after symlinks, so a link out of the project leads to no folder of it. */
  async #find(paths: readonly string[]): Promise<Instructions | undefined> {
    const { knownInstructions, checkout } = this.#scope;
    const { cwd } = this.#place;
    if (!knownInstructions || paths.every((path) => isWithin(path, cwd))) return undefined;
    const [root = cwd] = await projectFolders(cwd);
    const place = { ...this.#place, root, checkout };
    const files: InstructionFile[] = [];
    let brought = 0;
    for (const folder of foldersOnTheWay(paths, place)) {
      if (!(await mayHaveInstructions(folder, place)) || isPrivate(classifyPath(`${folder}/`, place.known)))
        continue;
      const reader = new InstructionReader(place);
      await reader.addFolder(folder, showPath(folder, cwd));
      const added = newInstructions(reader.files, [...knownInstructions, ...files]);
      if (added.length === 0 || (await this.#isIgnored(folder, root))) continue;
      files.push(...added.map((file) => maskFile(file, this.#masker)));
      const characters = files.reduce((sum, { text }) => sum + text.length, 0);
      if (++brought >= MAX_FOLDERS_BROUGHT || characters >= ENOUGH_CHARACTERS) break;
    }
    return files.length > 0 ? { files } : undefined;
  }

  /** Git is asked from inside the folder, so a repository within an ignored folder counts as a project. */
  async #isIgnored(folder: string, root: string): Promise<boolean> {
    const env = withoutProgramsIn([root], this.#scope.env);
    const git = Git.in(folder, env, AbortSignal.timeout(IGNORE_CHECK_MS));
    return (await git.ask(['check-ignore', '--quiet', '.']).catch(() => undefined)) !== undefined;
  }
}

/** Each path and the folders above it, outermost first, but for those that the system prompt covers. */
function foldersOnTheWay(paths: readonly string[], { root, cwd }: ProjectPlace): string[] {
  const folders = new Set<string>();
  for (const path of paths) {
    if (!isWithin(root, path) || folders.size >= MAX_FOLDERS_LOOKED_AT) continue;
    const way: string[] = [];
    for (let folder = path; !isWithin(folder, cwd); folder = dirname(folder)) way.unshift(folder);
    const start = dirname(way[0] ?? path);
    for (const folder of way) if (!DEPENDENCIES.test(relative(start, folder))) folders.add(folder);
  }
  return [...folders];
}
