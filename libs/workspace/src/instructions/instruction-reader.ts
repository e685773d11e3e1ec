// Reads files of instructions and what they import. They go to the model unasked, so this decides what may.
import { realpath, stat } from 'node:fs/promises';
import { basename, dirname, join, relative, resolve } from 'node:path';
import { leftOutWarning, type Prose, readProse, STRAY_LINK } from '@coppice/profile';
import { describeError, InstructionFile, LIMITS } from '@coppice/protocol';
import { classifyNames, isWithin, type KnownPaths, type Masker } from '@coppice/tools';
import { type Policy, policyForTool } from '../approval/rules';
import { showPath } from '../files/place';
import { openRegularFile, sha256Of } from '../files/regular-file';
import { findNamed, PROJECT_NAMES, wantedNamesIn } from './file-names';
import { findImports, hasOnlyImports, isSurelyPath } from './imports';

const MAX_IMPORT_DEPTH = 5;
const MAX_IMPORTS = 50;
const MAX_IMPORTED_BYTES = 128 * 1024;
/** How many of one file's `@path` mentions are looked up. Each costs a stat. */
const MAX_MENTIONS = 500;
const MAX_WARNINGS = 20;
const GOES_ON = '(The file goes on: read it for the rest.)';

/** All of its paths are after symlinks. */
export interface ProjectPlace {
  readonly cwd: string;
  /** The repository's top, or else `cwd`. */
  readonly root: string;
  /** If `root` is a worktree: the top of the project's own checkout, which has the files that git ignores. */
  readonly checkout: string | undefined;
  readonly known: KnownPaths;
  readonly policy: Policy;
}

/** What a file passes on to those that it imports. */
type Origin = Pick<InstructionFile, 'folder' | 'ofUser'>;

interface Found {
  readonly path: string;
  readonly real: string;
}

/** The limits on imports count all the files that one reader reads. */
export class InstructionReader {
  /** In order, and not yet masked: see `maskFile`. Two may have the same text. */
  readonly files: InstructionFile[] = [];
  readonly #place: ProjectPlace;
  /** Each is a folder and a real path. */
  readonly #visited = new Set<string>();
  #imports = 0;
  #importedBytes = 0;
  #warnings = 0;

  constructor(place: ProjectPlace) {
    this.#place = place;
  }

  /** Adds the first of the paths that has some text. */
  async addUsers(paths: readonly string[]): Promise<void> {
    await this.#addFirst(paths, { folder: '', ofUser: true });
  }

  /** For one of the user's files that only the runner can read. */
  async addUsersText(path: string, prose: Prose): Promise<void> {
    if (!this.#isDenied(path)) await this.#add({ path, real: path }, prose, { folder: '', ofUser: true }, 0);
  }

  /** `scope` is as InstructionFile.folder has it. */
  async addFolder(folder: string, scope: string): Promise<void> {
    const copies = copiesOf(folder, this.#place);
    for (const names of PROJECT_NAMES) {
      const found = await Promise.all(names.flatMap((name) => copies.map((copy) => findNamed(copy, name))));
      await this.#addFirst(found.flat(), { folder: scope, ofUser: false });
    }
  }

  async #addFirst(paths: readonly string[], origin: Origin): Promise<void> {
    for (const path of paths) {
      const found = await findFile(path);
      if (!found) continue;
      if (this.#isDenied(path, found.real)) return;
      const refusal = await this.#whyNotOpened(found, origin);
      if (refusal) return this.#leaveOut(path, origin, `${path} ${refusal}`, `(This ${refusal})`);
      try {
        const prose = await readFound(found);
        if (prose.text) return await this.#add(found, prose, origin, 0);
      } catch (error) {
        const reason = describeError(error);
        return this.#leaveOut(path, origin, leftOutWarning(reason), `(This file is left out. ${reason})`);
      }
    }
  }

  /**
   * A cloned link to ~/.ssh/id_ed25519 mustn't send that. One to Markdown elsewhere, as in a folder of dotfiles, is
   * what people do on purpose, but a subfolder may come from anywhere.
   */
  async #whyNotOpened({ path, real }: Found, { folder, ofUser }: Origin): Promise<string | undefined> {
    const { known, cwd } = this.#place;
    const isLink = real !== (ofUser ? join(await realpath(dirname(path)), basename(path)) : path);
    if (!isLink) return undefined;
    const pathClass = classifyNames([real], known);
    // A project may itself lie in Coppice's home.
    if (pathClass === 'secret' || (pathClass === 'own' && !isWithin(cwd, real))) return STRAY_LINK;
    if (ofUser || this.#isInProject(real)) return undefined;
    if (folder !== '') return 'is a link to a file outside the project, so it is left out.';
    return /\.md$/i.test(real) ? undefined : STRAY_LINK;
  }

  async #add(found: Found, { text, isCut }: Prose, origin: Origin, depth: number): Promise<void> {
    if (this.#hasVisited(found, origin)) return;
    this.#visited.add(`${origin.folder}\0${found.real}`);
    const imports = await findImports(text);
    if (imports.length === 0 || !hasOnlyImports(text)) {
      const cutWarning = `The model's instructions hold only the first ${LIMITS.instructionFileBytes / 1024} KB of ${found.path}.`;
      this.#push(found.path, {
        ...origin,
        // A secret that the cut has split wouldn't be masked.
        text: isCut ? `${text.replace(/[!-~]{1,2000}$/, '')}\n${GOES_ON}` : text,
        sha256: sha256Of(Buffer.from(text)),
        warning: isCut ? cutWarning : '',
      });
    }
    for (const written of imports.slice(0, MAX_MENTIONS))
      await this.#import(written, found, origin, depth + 1);
  }

  async #import(written: string, importer: Found, origin: Origin, depth: number): Promise<void> {
    const paths = this.#pathsOf(written, importer, origin);
    const found = (await Promise.all(paths.map(findFile))).find(Boolean);
    const leaveOut = (reason: string): void =>
      this.#leaveOut(
        found?.path ?? paths[0] ?? written,
        origin,
        `${importer.path} imports @${written}, which is left out. ${reason}`,
      );
    if (!found) return isSurelyPath(written) ? leaveOut('There is no such file.') : undefined;
    if (this.#hasVisited(found, origin)) return;
    const refusal = this.#whyNotImported(found, origin, depth);
    if (refusal) return leaveOut(refusal);
    this.#imports++;
    const prose = await readFound(found).catch((error: unknown) => leaveOut(describeError(error)));
    if (!prose?.text) return;
    const bytes = this.#importedBytes + Buffer.byteLength(prose.text);
    if (bytes > MAX_IMPORTED_BYTES)
      return leaveOut(`Imports may have ${MAX_IMPORTED_BYTES / 1024} KB in all.`);
    this.#importedBytes = bytes;
    await this.#add(found, prose, origin, depth);
  }

  /** Where an import may lead, the likeliest first. The importer may be a link, or a file of the worktree's checkout. */
  #pathsOf(written: string, { path, real }: Found, { ofUser }: Origin): string[] {
    const { known, root, checkout } = this.#place;
    const expanded = written.replace(/^~(?=\/)/, () => known.userHomes[0] ?? '~');
    const paths = [path, real].map((importer) => resolve(dirname(importer), expanded));
    const inWorktree = (each: string): string =>
      checkout && isWithin(checkout, each) && !isWithin(root, each)
        ? join(root, relative(checkout, each))
        : each;
    return [...new Set(ofUser ? paths : paths.flatMap((each) => copiesOf(inWorktree(each), this.#place)))];
  }

  #whyNotImported({ path, real }: Found, { ofUser }: Origin, depth: number): string | undefined {
    const pathClass = classifyNames([path, real], this.#place.known);
    if (pathClass === 'secret') return 'Such a file usually holds secrets.';
    if (pathClass === 'own') return "It is one of Coppice's own files.";
    if (!ofUser && !this.#isInProject(real))
      return "It is outside the project, and a project's instructions can't import from there.";
    if (this.#isDenied(path, real)) return 'A rule denies reading it.';
    if (depth > MAX_IMPORT_DEPTH) return `Imports may nest ${MAX_IMPORT_DEPTH} deep.`;
    return this.#imports >= MAX_IMPORTS ? `There may be ${MAX_IMPORTS} imports in all.` : undefined;
  }

  #hasVisited({ real }: Found, { folder }: Origin): boolean {
    return this.#visited.has(`${folder}\0${real}`);
  }

  #isInProject(real: string): boolean {
    const { root, checkout = root } = this.#place;
    return isWithin(root, real) || isWithin(checkout, real);
  }

  #isDenied(...paths: string[]): boolean {
    return isDenied(paths, this.#place.policy);
  }

  /** The model is told only of files in the system prompt. A note on a subfolder's would delay an edit for nothing. */
  #leaveOut(path: string, origin: Origin, warning: string, text = ''): void {
    if (this.#warnings++ < MAX_WARNINGS)
      this.#push(path, { ...origin, warning, text: origin.folder ? '' : text });
  }

  #push(path: string, file: Partial<InstructionFile>): void {
    this.files.push(
      InstructionFile.create({ ...file, path: file.folder ? showPath(path, this.#place.cwd) : path }),
    );
  }
}

export function maskFile(file: InstructionFile, masker: Masker): InstructionFile {
  return { ...file, text: masker.mask(file.text), warning: masker.mask(file.warning) };
}

export function isDenied(paths: readonly string[], policy: Policy): boolean {
  return policyForTool('read', policy).deny.some((rule) => paths.some((path) => rule.covers(path)));
}

export async function mayHaveInstructions(folder: string, place: ProjectPlace): Promise<boolean> {
  return (await Promise.all(copiesOf(folder, place).map(wantedNamesIn))).some((names) => names.length > 0);
}

/** The path, and then the same in the worktree's checkout. */
function copiesOf(path: string, { root, checkout }: ProjectPlace): string[] {
  return checkout && isWithin(root, path) ? [path, join(checkout, relative(root, path))] : [path];
}

async function findFile(path: string): Promise<Found | undefined> {
  try {
    return (await stat(path)).isFile() ? { path, real: await realpath(path) } : undefined;
  } catch {
    return undefined;
  }
}

async function readFound({ path, real }: Found): Promise<Prose> {
  const opened = await openRegularFile(real);
  if (!opened) return { text: '', isCut: false };
  return readProse(path, LIMITS.instructionFileBytes, opened.file).finally(() => opened.file.close());
}
