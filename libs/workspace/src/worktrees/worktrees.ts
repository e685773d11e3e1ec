// The host's worktrees. Work on one takes turns, and so do the starts and landings of one repository.
import { readdir, readFile, realpath } from 'node:fs/promises';
import { isAbsolute, join, relative, resolve } from 'node:path';
import { type Environment, rulesThatHoldIn, userDir } from '@coppice/profile';
import {
  type CollectWorktreesRequest,
  CoppiceError,
  describeError,
  Landing,
  type LeftOutFile,
  type OpenWorktreeRequest,
  type PackWorkRequest,
  type PackWorkResponse,
  type PlacedRule,
  type Placement,
  ProblemCode,
  type ReceiveWorkRequest,
  required,
  type StartWorktreesRequest,
  type Worktree,
  WorktreeAction,
  type WorktreeOrder,
  type WorktreeReport,
} from '@coppice/protocol';
import { KeyedMutex } from '@coppice/runtime';
import { Masker, NO_MASKS } from '@coppice/tools';
import { unlessMissing } from '../files/place';
import { withoutProgramsIn } from '../git/read-only';
import type { Project } from '../project/environment';
import { checkDirectory } from '../project/read-project';
import { Checkout, refusal } from './checkout';
import { type AroundWrites, Landings } from './landing';
import { checkArrival, packCheckout, packWorktree, unpack } from './move';
import { deniedBy } from './privacy';
import { readRecord, type WorktreeRecord } from './record';
import { type Start, startWorktrees } from './start';
import { HeldWorktree } from './worktree';

const DAY_MS = 24 * 60 * 60 * 1000;
/** The time of last use is saved no more often, since gc counts in days. */
const USE_PRECISION_MS = 60_000;

/** What the worktrees need of the rest of the host. */
export interface WorktreeHost {
  readonly isPersonal: boolean;
  readonly aroundWrites: AroundWrites;
  /** Whether a command or a background command runs in the folder. */
  isBusy(folder: string): boolean;
}

export class Worktrees {
  /** Where they are all kept. */
  readonly folder: string;
  readonly #hostEnv: Environment;
  readonly #host: WorktreeHost;
  readonly #locks = new KeyedMutex();

  constructor(hostEnv: Environment, host: WorktreeHost) {
    const base = hostEnv['XDG_DATA_HOME'] ?? '';
    // Beside Coppice's home and not in it, which sessions may not touch.
    this.folder = join(isAbsolute(base) ? base : join(userDir(hostEnv), '.local/share'), 'coppice-worktrees');
    this.#hostEnv = hostEnv;
    this.#host = host;
  }

  async start(project: Project, request: StartWorktreesRequest): Promise<Placement[]> {
    const record =
      project.worktree && (await this.#hold(project, (held) => held.open().then(() => held.record)));
    const start = {
      ...request,
      ...(await this.#originOf(project, request.deny)),
      forkOf: request.isFork ? record : undefined,
    };
    return this.#locks.runExclusive(start.origin.commonDir, () => startWorktrees(start)).catch(explain);
  }

  async pack(project: Project, { host, deny: rules }: PackWorkRequest): Promise<PackWorkResponse> {
    if (project.worktree) return this.#hold(project, (held) => packWorktree(held, project.cwd, host));
    const { origin, cwd, deny } = await this.#originOf(project, rules);
    const isDenied = await deniedBy(
      deny,
      { project: project.directory, cwd, top: origin.top },
      origin.git.env,
    );
    return packCheckout(origin, cwd, host, isDenied).catch(explain);
  }

  async receive(project: Project, request: ReceiveWorkRequest): Promise<Placement | undefined> {
    const work = required(request.work, 'the work');
    const place = await this.#originOf(project, request.deny);
    const { origin } = place;
    const cwd = await checkArrival(origin, place.cwd, work).catch(explain);
    const start: Start = {
      ...{
        ...place,
        cwd,
        project: join(project.directory, relative(place.cwd, cwd)),
        onlyCheck: request.onlyCheck,
      },
      ...{ worktrees: [required(request.worktree, 'the worktree')], earlierFiles: [], forkOf: undefined },
      beginWith: (files) => unpack(origin, files, request.host, work),
    };
    const [placement] = await this.#locks
      .runExclusive(origin.commonDir, () => startWorktrees(start))
      .catch(explain);
    if (!placement) return undefined;
    await this.#hold({ ...project, worktree: placement.worktree }, (held) =>
      held.open().catch(async (error: unknown) => {
        await held.erase();
        throw error;
      }),
    );
    return placement;
  }

  dropReceived(project: Project): Promise<void> {
    return this.#hold(project, (held) => held.erase());
  }

  async #originOf(
    project: Project,
    rules: readonly PlacedRule[],
  ): Promise<Pick<Start, 'origin' | 'cwd' | 'deny' | 'project' | 'homeDir' | 'folder'>> {
    await checkDirectory(project.cwd);
    const cwd = await realpath(project.cwd);
    const origin = await Checkout.at(cwd, withoutProgramsIn([cwd], project.toolEnv));
    const { deny } = rulesThatHoldIn(project.directory, { allow: [], deny: rules });
    return {
      origin,
      cwd,
      deny,
      project: project.directory,
      homeDir: this.#ownerOf(project.home),
      folder: this.folder,
    };
  }

  /** Returns whether its setup has still to run. */
  open(project: Project, { isSetUp, hasSetupFailed }: Partial<OpenWorktreeRequest> = {}): Promise<boolean> {
    return this.#hold(project, async (held) => {
      await held.open();
      // A runner that has lost its run may report a failure after another has set the worktree up and begun to work.
      if (isSetUp || (hasSetupFailed && held.record.state !== 'set-up')) {
        // What the setup of a new worktree makes is none of the session's work, so it doesn't land.
        const isNew = (await held.tip()) === held.record.base;
        await held.commit(isSetUp ? 'Set the worktree up' : 'Changes of an unfinished setup');
        const { base, firstBase } = held.record;
        const tip = await held.tip();
        const bases = isNew && { base: tip, firstBase: firstBase === base ? tip : firstBase };
        await held.update({ ...(isSetUp && { state: 'set-up' }), ...bases });
      }
      if (Date.now() - held.record.usedAtMs > USE_PRECISION_MS)
        await held.update({ usedAtMs: Date.now(), homeDir: this.#ownerOf(project.home) });
      return held.record.state !== 'set-up';
    });
  }

  commit(project: Project, message: string): Promise<void> {
    return this.#hold(project, async (held) => {
      if (held.isCheckedOut) await held.commit(new Masker(await project.secrets()).mask(message));
    });
  }

  act(project: Project, { action, force }: WorktreeOrder, id: string): Promise<Landing> {
    return this.#hold(project, async (held) => {
      const { lastAction } = held.record;
      if (lastAction?.id === id) return lastAction.landing;
      const landings = new Landings(held, new Masker(await project.secrets()), this.#host.aroundWrites);
      const inTurn = (work: () => Promise<Landing>): Promise<Landing> =>
        this.#locks.runExclusive(held.repository.commonDir, work);
      switch (action) {
        case WorktreeAction.LAND:
          return inTurn(() => landings.land(id));
        case WorktreeAction.UNDO_LANDING:
          return inTurn(() => landings.undo(id));
        case WorktreeAction.MERGE_SOURCE:
          return inTurn(() => landings.mergeSource(id));
        case WorktreeAction.DISCARD:
          await this.#checkRemovable(held, force);
          await held.remove();
          return Landing.create();
        case WorktreeAction.CHECK:
        case WorktreeAction.UNSPECIFIED:
          throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, "The host doesn't take that action.");
      }
    });
  }

  async collect({ home, unusedDays, apply }: CollectWorktreesRequest): Promise<WorktreeReport> {
    const report: WorktreeReport = { removed: [], kept: [] };
    const isUnused = ({ homeDir, usedAtMs }: WorktreeRecord): boolean =>
      home !== undefined && homeDir === this.#ownerOf(home) && Date.now() - usedAtMs >= unusedDays * DAY_MS;
    for (const { placement } of (await this.#listRecords()).filter(isUnused)) {
      const { worktree } = placement;
      await this.#hold({ worktree, toolEnv: this.#hostEnv }, async (held) => {
        if (!isUnused(held.record)) return;
        await this.#checkRemovable(held, false);
        if (apply) await held.remove();
        report.removed.push(worktree.path);
      }).catch((error: unknown) => report.kept.push(`${worktree.path}: ${describeError(error)}`));
    }
    return report;
  }

  /** A home's embedded process and its personal host each clear only their own: neither sees the other's commands. */
  #ownerOf({ dataDir }: Project['home']): string {
    return this.#host.isPersonal ? `${dataDir}#personal` : dataDir;
  }

  async #checkRemovable(held: HeldWorktree, force: boolean): Promise<void> {
    if (this.#host.isBusy(held.worktree.path))
      throw new CoppiceError(ProblemCode.CONFLICT, 'A command is running in the worktree. Stop it first.');
    const unsaved = held.isCheckedOut && !force ? await held.findUnsaved() : [];
    if (unsaved.length === 0) return;
    const list = unsaved.map(({ path, reason }: LeftOutFile) => `${path} (${reason})`).join(', ');
    const message = `Only the worktree has these files, since its branch can't hold them: ${list}. Copy what you need from ${held.worktree.path}, and discard it with --force.`;
    throw new CoppiceError(ProblemCode.FILES_UNSAVED, message);
  }

  #hold<Result>(
    project: Pick<Project, 'worktree' | 'toolEnv'>,
    work: (held: HeldWorktree) => Promise<Result>,
  ): Promise<Result> {
    const worktree: Worktree = required(project.worktree, 'the worktree');
    return this.#locks
      .runExclusive(worktree.id, async () => {
        const env = withoutProgramsIn([worktree.path, worktree.source], project.toolEnv);
        const held = await HeldWorktree.find(worktree, env);
        await new Landings(held, NO_MASKS, this.#host.aroundWrites).finishTransfer();
        return work(held);
      })
      .catch(explain);
  }

  /** Those whose folders exist. Each folder's `.git` file leads to its repository. */
  async #listRecords(): Promise<WorktreeRecord[]> {
    const below = async (folder: string): Promise<string[]> =>
      ((await unlessMissing(readdir(folder))) ?? []).map((name) => join(folder, name));
    const paths = (await Promise.all((await below(this.folder)).map(below))).flat();
    const links = await Promise.all(
      paths.map((path) => readFile(join(path, '.git'), 'utf8').catch(() => '')),
    );
    const commonDirs = links.flatMap((link, index) =>
      link.startsWith('gitdir: ')
        ? resolve(paths[index] ?? '', link.slice('gitdir: '.length).trim(), '../..')
        : [],
    );
    const folders = await Promise.all(
      [...new Set(commonDirs)].map((commonDir) => below(join(commonDir, 'coppice'))),
    );
    const records = await Promise.all(
      folders.flat().map((folder) => readRecord(folder).catch(() => undefined)),
    );
    const realPaths = new Set(await Promise.all(paths.map((path) => realpath(path).catch(() => path))));
    return records.flatMap((record) =>
      record && realPaths.has(record.placement.worktree.path) ? record : [],
    );
  }
}

/** A failure of git or of the disk is the user's to mend, and no fault in Coppice. */
function explain(error: unknown): never {
  throw error instanceof CoppiceError || error instanceof TypeError
    ? error
    : refusal(describeError(error), error);
}
