// Gives new sessions and forks their worktrees. The host begins them first, under the sessions' ids, so a refusal
// leaves nothing stored and a retry finds what the first try made.
import { loadProfile, placedRules } from '@coppice/profile';
import {
  CoppiceError,
  type EarlierFile,
  type FileChange,
  type ForkSessionRequest,
  isOwner,
  type LeftOutFile,
  LIMITS,
  type NewSession,
  type PlacedRule,
  type Placement,
  ProblemCode,
  ProjectScope,
  required,
  type Session,
  type StartWorktreesRequest,
} from '@coppice/protocol';
import { environmentMessage } from '@coppice/runtime';
import { ALL_FILES, blobBatches, changesAnything, totalBytes } from '@coppice/thread';
import type { Call } from '../gateway';
import { useHost } from './hosts';

type Place = Pick<Session, 'host' | 'cwd' | 'profile'> & Partial<Session>;

export function placeOf({ host, cwd, profile }: NewSession): Place {
  return { host, cwd, profile };
}

/** Git takes its settings and its author from the environment that is kept under this id, or else from the host's. */
export function hostScope(
  call: Call,
  { id = '', host, cwd, profile, worktree, project }: Place,
  environmentId = id,
): ProjectScope {
  const environment = isOwner(call.caller) && !host ? call.environments.lookup(environmentId) : undefined;
  return ProjectScope.create({
    ...{ sessionId: id, cwd, profile, worktree, project, home: call.home },
    environment: environment && environmentMessage(environment),
  });
}

export async function startWorktrees(
  call: Call,
  place: Place,
  request: Partial<Omit<StartWorktreesRequest, 'project'>>,
  environmentId?: string,
): Promise<Placement[]> {
  const scope = { project: hostScope(call, place, environmentId), deny: await denyRules(call, place) };
  return (await useHost(call, place.host).startWorktrees({ ...request, ...scope }, { signal: call.signal }))
    .placements;
}

export async function denyRules(
  { home }: Call,
  { profile }: Pick<Session, 'profile'>,
): Promise<PlacedRule[]> {
  return placedRules((await loadProfile(home, profile)).approvalRules.deny);
}

/** Begins the worktree that a prepared session asks for, if it does. Its first turn checks that out. */
export async function placeSession(
  call: Call,
  { sessionId, environmentId, title }: { sessionId: string; environmentId: string; title: string },
  session: NewSession,
): Promise<NewSession> {
  if (!session.worktree) return session;
  const worktrees = [{ id: sessionId, branch: session.worktree.branch, title: session.title || title }];
  const [placement] = await startWorktrees(call, placeOf(session), { worktrees }, environmentId);
  return { ...session, placement };
}

/** Checks a session's worktree out, unless it is there. */
export async function openWorktree(call: Call, session: Session): Promise<void> {
  await useHost(call, session.host).openWorktree(
    { project: hostScope(call, session) },
    { signal: call.signal },
  );
}

/** Begins a worktree that has the source's files as they were at the fork's entry. */
export async function placeFork(
  call: Call,
  request: ForkSessionRequest,
): Promise<{ placement: Placement | undefined; notRewound: LeftOutFile[] }> {
  const plan = await call.rewinds.planRewind({ sessionId: request.sessionId, fork: request }, call.asCaller);
  const source = required(plan.session, 'the session');
  const changes = plan.files.flatMap(({ change }) => (change && changesAnything(change) ? change : []));
  const [placement] = await startWorktrees(call, source, {
    worktrees: [
      { id: request.forkId, branch: request.worktree?.branch ?? '', title: request.title || source.title },
    ],
    earlierFiles: await readEarlierFiles(
      call,
      changes.filter(({ unrecorded }) => !unrecorded),
    ),
    isFork: true,
  });
  const notRewound = changes.flatMap(({ path, unrecorded: reason }) =>
    reason ? { path: path === ALL_FILES ? source.cwd : path, reason } : [],
  );
  return { placement, notRewound };
}

async function readEarlierFiles(call: Call, changes: readonly FileChange[]): Promise<EarlierFile[]> {
  const bytes = totalBytes(changes.map(({ before }) => before));
  if (bytes > LIMITS.forkedFilesBytes)
    throw new CoppiceError(
      ProblemCode.LIMIT_EXCEEDED,
      `The files that have changed since that entry took ${Math.ceil(bytes / 2 ** 20)} MB then, and a fork's worktree can put back up to ${LIMITS.forkedFilesBytes / 2 ** 20} MB. Fork at a later entry, or rewind the session first.`,
    );
  const files: EarlierFile[] = [];
  for (const batch of blobBatches(changes, ({ before }) => totalBytes([before]))) {
    const { blobs } = await call.rewinds.readBlobs(
      { blobs: batch.flatMap(({ before }) => before ?? []) },
      call.asCaller,
    );
    for (const { path, before, mode, beforeIsLink: isLink } of batch)
      files.push({ path, file: before && { content: required(blobs.shift(), 'the blob'), mode, isLink } });
  }
  return files;
}
