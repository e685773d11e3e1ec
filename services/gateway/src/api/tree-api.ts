import { randomUUID } from 'node:crypto';
import { loadProfile } from '@coppice/profile';
import {
  ApprovalMode,
  checkProfileAccess,
  type ForkSessionRequest,
  type ForkSessionResponse,
  required,
  type Session,
  toProblem,
  TreeFilter,
  TreeServiceDefinition,
} from '@coppice/protocol';
import { personalHost } from '@coppice/thread';
import type { Call } from '../gateway';
import { prepareSummary } from '../sessions/environment';
import { checkDirectory, readSession, resolveModes } from '../sessions/prepare';
import { stopRun } from '../sessions/stop-run';
import { openWorktree, placeFork } from '../sessions/worktrees';
import { checkBytes, checkEnum, checkName, checkRewindPaths, invalid } from '../validation';
import { publicApi } from './bind-public';

const MAX_FILTER_BYTES = 1024;

export const treeApi = publicApi(TreeServiceDefinition, {
  forkSession,
  listForks: (call, request) => call.tree.listForks(request, call.asCaller),
  readThread: (call, request) => call.tree.readThread(request, call.asCaller),
  navigate(call, request) {
    if (request.files) checkRewindPaths(request.files.paths, request.summarize || request.files.keepSummary);
    return call.tree.navigate(prepareSummary(call, request), call.asCaller);
  },
  excludeEntry: (call, request) => call.tree.excludeEntry(request, call.asCaller),
  setLabel: (call, request) =>
    call.tree.setLabel({ ...request, text: checkName('The label', request.text) }, call.asCaller),

  async readTree(call, request) {
    checkEnum('The filter', TreeFilter, request.filter);
    checkBytes('The text to match', request.text, MAX_FILTER_BYTES);
    const filter = request.filter || (await usualFilter(call, request.sessionId));
    return call.tree.readTree({ ...request, filter }, call.asCaller);
  },
});

async function usualFilter(call: Call, sessionId: string): Promise<TreeFilter> {
  const { profile } = await readSession(call, sessionId);
  return (await loadProfile(call.home, profile)).config.treeFilterMode;
}

async function forkSession(call: Call, request: ForkSessionRequest): Promise<ForkSessionResponse> {
  const { sessionId, cwd } = request;
  const title = checkName('The title', request.title);
  const source = await readSession(call, sessionId);
  const host = request.host ? personalHost(request.host) : source.host;
  if (host !== source.host && !cwd) throw invalid('A fork on another host needs its directory there.');
  const modes = await modesOfFork(call, source, host, request);
  if (request.worktree && (cwd || request.side))
    throw invalid("A fork with a worktree works there, so it can't have a directory or be a side thread.");
  if (cwd) await checkDirectory(call, host, cwd);
  const forkId = request.forkId || randomUUID();
  const wanted = { ...request, ...modes, forkId, title };
  const { placement, notRewound = [] } = request.worktree ? await placeFork(call, wanted) : {};
  const forked = { ...(await call.tree.forkSession({ ...wanted, placement }, call.asCaller)), notRewound };
  // In another profile or directory, a fork has no use for its source's variables.
  const environment = cwd || request.profile ? undefined : call.environments.lookup(sessionId);
  if (environment) call.environments.rememberIfMissing(forkId, environment);
  if (placement) await openWorktree(call, required(forked.session, 'the fork'));

  if (!request.interruptSource || forked.sourceRunId === '') return forked;
  try {
    await stopRun(call, { sessionId, runId: forked.sourceRunId, returnInputs: false, requestId: '' });
    return forked;
  } catch (error) {
    return { ...forked, interruptProblem: toProblem(error) };
  }
}

/** A fork keeps its source's approval mode only in the same profile, and on the same host. */
async function modesOfFork(
  call: Call,
  source: Session,
  host: string,
  { profile, approvalMode, queueModes }: ForkSessionRequest,
): Promise<Pick<ForkSessionRequest, 'approvalMode' | 'queueModes'>> {
  checkEnum('The approval mode', ApprovalMode, approvalMode);
  if (profile === '' || profile === source.profile) {
    const { steering, followUp } = required(source.queueModes, 'queue modes');
    const approval = host === source.host ? source.approvalMode : undefined;
    const inherited = { approval, steeringMode: steering, followUpMode: followUp };
    return resolveModes(call, host, inherited, approvalMode, queueModes);
  }
  checkProfileAccess(call.caller, profile);
  return resolveModes(call, host, (await loadProfile(call.home, profile)).config, approvalMode, queueModes);
}
