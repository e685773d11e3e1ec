// When the index of a folder's changes is built again, and when it is removed.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import {
  existsSync,
  linkSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { join } from 'node:path';
import { deserialize, serialize } from 'node:v8';
import { required } from '@coppice/protocol';
import { eventually } from '../../support/eventually';
import { commitFiles } from '../../support/project';
import { MB, type Trial } from '../trial';

const HOUR_MS = 3_600_000;
const WEEK_MS = 7 * 24 * HOUR_MS;
/** More than a check takes. */
const MARGIN_MS = HOUR_MS / 6;
const GROWTH_MB = 512;
const CACHE_MB = 4096;

/** A new repository, and its index. */
class Project {
  readonly #trial: Trial;
  readonly #cwd: string;
  #indexDir = '';

  private constructor(trial: Trial) {
    this.#trial = trial;
    this.#cwd = realpathSync(commitFiles(trial.newDirectory(), { kept: '' }));
  }

  static async create(trial: Trial): Promise<Project> {
    const project = new Project(trial);
    await project.run('true');
    const cache = join(required(trial.cluster.env['HOME'], 'HOME'), '.cache/coppice/changes');
    const indexDirs = readdirSync(cache).map((name) => join(cache, name));
    const isOwn = (dir: string): boolean =>
      existsSync(join(dir, 'root')) && readFileSync(join(dir, 'root'), 'utf8') === project.#cwd;
    project.#indexDir = required(indexDirs.find(isOwn), 'the index');
    writeFileSync(join(project.#indexDir, 'first-build'), '');
    return project;
  }

  /** False once the index has been removed or built again. */
  get hasFirstIndex(): boolean {
    return existsSync(join(this.#indexDir, 'first-build'));
  }

  /** Returns the paths whose changes were recorded. */
  async run(command: string): Promise<string[]> {
    const { fileChanges } = await this.#trial.resultOf('bash', { command }, ['--cwd', this.#cwd]);
    return fileChanges.flatMap(({ path, unrecorded }) => (unrecorded ? [] : path));
  }

  setBuiltAgo(ageMs: number): void {
    const path = join(this.#indexDir, 'state');
    writeFileSync(path, serialize({ ...deserialize(readFileSync(path)), builtAtMs: Date.now() - ageMs }));
  }

  setUsedAgo(ageMs: number): void {
    const time = new Date(Date.now() - ageMs);
    utimesSync(this.#indexDir, time, time);
  }

  /** Git counts the blocks of each name, so a sparse file would count as nothing, and links to one file add up. */
  addObjects(megabytes: number): void {
    const [file, folder] = [join(this.#indexDir, 'filler'), join(this.#indexDir, 'objects/00')];
    writeFileSync(file, randomBytes(MB));
    mkdirSync(folder, { recursive: true });
    for (let count = 0; count < megabytes; count++)
      linkSync(file, join(folder, randomBytes(19).toString('hex')));
  }
}

export async function checkIndexAge(trial: Trial): Promise<void> {
  const [young, old] = [await Project.create(trial), await Project.create(trial)];
  await trial.whileStopped(() => {
    young.setBuiltAgo(WEEK_MS - MARGIN_MS);
    old.setBuiltAgo(WEEK_MS);
  });
  for (const project of [young, old]) assert.deepEqual(await project.run('echo > made'), ['made']);
  assert.deepEqual([young.hasFirstIndex, old.hasFirstIndex], [true, false]);
}

export async function checkIndexGrowth(trial: Trial): Promise<void> {
  const project = await Project.create(trial);
  // In one folder and all different, they are too much to record, which saves time.
  const numbered = `for name in $(seq ${GROWTH_MB / 16}); do echo $name > out/$name; done`;
  await project.run(`mkdir out; ${numbered}; truncate --size 16M out/*`);
  assert.deepEqual(await project.run('echo > one-byte'), ['one-byte']);
  assert.ok(project.hasFirstIndex, `The index was built again at ${GROWTH_MB} MB.`);
  assert.deepEqual(await project.run('echo > made'), ['made']);
  assert.ok(!project.hasFirstIndex, `The index wasn't built again past ${GROWTH_MB} MB.`);
}

/** A host trims the cache when it opens its first index, and goes from the most recently used to the least. */
export async function checkIndexCache(trial: Trial): Promise<void> {
  const [kept, removed] = [await Project.create(trial), await Project.create(trial)];
  const trimmedAfter = async (last: Project, change: () => void): Promise<void> => {
    await trial.whileStopped(change);
    await Project.create(trial);
    await eventually(() => Promise.resolve(!last.hasFirstIndex)).catch(() =>
      assert.fail('An index past the limit stays.'),
    );
    assert.ok(kept.hasFirstIndex, 'An index within the limit was removed.');
  };
  await trimmedAfter(removed, () => {
    kept.setUsedAgo(WEEK_MS - MARGIN_MS);
    removed.setUsedAgo(WEEK_MS);
  });

  const surplus = await Project.create(trial);
  await trimmedAfter(surplus, () => {
    // The last megabyte is for the indexes' own objects.
    kept.addObjects(CACHE_MB - 1);
    surplus.addObjects(1);
    kept.setUsedAgo(2 * HOUR_MS);
    surplus.setUsedAgo(3 * HOUR_MS);
  });
}
