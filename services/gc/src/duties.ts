// The parts of a gc run.
import type { HostClient } from '@coppice/bus';
import { type Config, type Home, listProfiles, loadProfile } from '@coppice/profile';
import {
  ArchiveReport,
  describeError,
  type GcReport,
  GcStoreServiceDefinition,
  hasProblem,
  ProblemCode,
  required,
  type RunGcRequest,
} from '@coppice/protocol';
import type { Connection } from '@coppice/runtime';

const MINUTES_A_DAY = 24 * 60;

interface GcRun {
  /** With the grace that holds, whatever was asked for. */
  readonly request: RunGcRequest & { readonly writeGraceMinutes: number };
  /** Those of the profile `default`. */
  readonly readSettings: () => Promise<Config['gc']>;
  readonly store: Connection;
  readonly host: HostClient;
  readonly home: Home;
  readonly signal: AbortSignal;
}

/** One part of a gc run. It changes nothing unless the request says `apply`, and returns its part of the report. */
type Duty = (run: GcRun) => Promise<Partial<GcReport>>;

const reclaimStorage: Duty = ({ request: { apply, writeGraceMinutes }, store, signal }) =>
  store
    .client(GcStoreServiceDefinition)
    .reclaimStorage({ apply, writeGraceMinutes }, { signal, timeoutMs: Infinity });

/** Each profile has its own rules, so one whose settings are broken holds up no other. */
const archiveSessions: Duty = async (run) => {
  const archive = ArchiveReport.create();
  for (const profile of await listProfiles(run.home)) {
    try {
      const { errors, ...counts } = await archiveProfile(run, profile);
      for (const key of Object.keys(counts) as (keyof typeof counts)[]) archive[key] += counts[key];
    } catch (error) {
      if (!hasProblem(error, ProblemCode.BAD_CONFIG)) throw error;
      archive.errors.push(error.message);
    }
  }
  return { archive };
};

async function archiveProfile(
  { request, store, home, signal }: GcRun,
  profile: string,
): Promise<ArchiveReport> {
  const { gc } = (await loadProfile(home, profile)).config;
  const rules = {
    ...request,
    profile,
    coldArchiveAfterDays: request.coldArchiveAfterDays ?? gc.coldArchiveAfterDays,
    retainNewestGlobal: request.retainNewestGlobal ?? gc.retainNewestGlobal,
    retainNewestPerCwd: request.retainNewestPerCwd ?? gc.retainNewestPerCwd,
  };
  const { archive } = await store
    .client(GcStoreServiceDefinition)
    .archiveSessions(rules, { signal, timeoutMs: Infinity });
  return required(archive, 'the report');
}

/** The host removes a worktree's folder only once its work is on its branch. */
const collectWorktrees: Duty = async ({ request, readSettings, host, home, signal }) => {
  try {
    const { worktreeAfterDays } = await readSettings();
    const unusedDays = Math.max(worktreeAfterDays, request.writeGraceMinutes / MINUTES_A_DAY);
    return {
      worktrees: (await host.collectWorktrees({ home, unusedDays, apply: request.apply }, { signal })).report,
    };
  } catch (error) {
    if (!hasProblem(error, ProblemCode.HOST_OFFLINE, ProblemCode.BAD_CONFIG)) throw error;
    return { worktrees: { removed: [], kept: [`No worktree was looked at. ${describeError(error)}`] } };
  }
};

/** Checkpoints and vacuums, which takes as long as the database is large. */
const maintainDatabase: Duty = async ({ request: { apply }, store, signal }) => {
  const { wal } = await store
    .client(GcStoreServiceDefinition)
    .maintainDatabase({ apply }, { signal, timeoutMs: Infinity });
  return { wal };
};

/** In order. The database comes last, so that its vacuum reclaims what the others have deleted. */
export const DUTIES: readonly Duty[] = [reclaimStorage, archiveSessions, collectWorktrees, maintainDatabase];
