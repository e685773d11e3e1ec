import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { advanceTicketTimeMs, answerFrames, type FrameAnswerer, hostOfflineError } from '@coppice/bus';
import {
  appendMemory,
  type Environment,
  findHookFiles,
  findProjectRoot,
  findProjectServers,
  projectMemoryName,
  readMcpFile,
  saveApprovalRules,
} from '@coppice/profile';
import { hostDir } from '@coppice/profile/joined';
import {
  type BlobRef,
  type CollectWorktreesRequest,
  DEFAULT_HOST,
  describeError,
  FileChange,
  type FindChangesRequest,
  type FindChangesResponse,
  type PrepareCallsRequest,
  type PrepareCallsResponse,
  type PreparedCall as PreparedCallMessage,
  type ProjectScope,
  required,
  RunCallRequest,
  type RunCallResponse,
  RunnableCall,
  type RunRef,
  WorkspaceServiceDefinition,
  type WorktreeReport,
} from '@coppice/protocol';
import { bind, connectInProcess, type Logger } from '@coppice/runtime';
import { ALL_FILES } from '@coppice/thread';
import { isWithin, Masker } from '@coppice/tools';
import { CallTable, isSameRun, type Work } from './call-table';
import { writesOf } from './changes/change-recorder';
import { keepBlob } from './files/regular-file';
import { countCommits, diffRecordedFile, readRecordedFile, replaceRecordedFile } from './files/rewind-files';
import { readGitHead } from './git/head';
import { findHookTriggers } from './hooks/find-hooks';
import { HookRuns } from './hooks/hook-runs';
import { McpRequests } from './mcp/requests';
import { EditJournal } from './personal/edit-journal';
import { guardMethods, type HostMethods, type HostOwner } from './personal/guard';
import { scopeOf } from './project/call-scope';
import { type Project, projectOf } from './project/environment';
import { checkDirectory, pageOfCommands, readProject } from './project/read-project';
import { Toolbox } from './toolbox';
import type { CallScope, PreparedCall } from './toolbox-contract';
import { Worktrees } from './worktrees/worktrees';

/** Under the time for which a frame is held. A slower call is followed with RunCall. */
const FIRST_PROGRESS_MS = 800;

type PreparedKind = PreparedCallMessage['kind'];

export interface HostOptions {
  /** For the sessions that have no environment of their own. */
  readonly env: Environment;
  /** Every earlier instance is known to be dead, as in the embedded process. */
  readonly isOnlyInstance: boolean;
  /** Set for a personal host. */
  readonly owner?: HostOwner | undefined;
  readonly log: Logger;
}

/** Serves WorkspaceService on this machine. It has no connection of its own: whoever runs it brings it the frames. */
export class WorkspaceHost {
  readonly answer: FrameAnswerer;
  readonly #env: Environment;
  readonly #toolbox: Toolbox;
  readonly #calls: CallTable;
  readonly #hooks: HookRuns;
  readonly #worktrees: Worktrees;
  readonly #name: string;
  readonly #isPersonal: boolean;
  readonly #journal: EditJournal | undefined;
  /** See GetHostStatusResponse.runs. */
  readonly #runs = new Map<string, RunRef>();

  constructor({ env, isOnlyInstance, owner, log }: HostOptions) {
    this.#name = owner?.hostName ?? DEFAULT_HOST;
    this.#isPersonal = owner !== undefined;
    this.#journal = owner && new EditJournal(join(hostDir(owner.home), 'edits'));
    this.#env = env;
    this.#toolbox = new Toolbox(env);
    this.#hooks = new HookRuns(this.#toolbox);
    const { jobs, changes } = this.#toolbox;
    this.#worktrees = new Worktrees(env, {
      isPersonal: this.#isPersonal,
      aroundWrites: (top, written, work) => this.#aroundWrites(writesOf(top, written), work),
      isBusy: (folder) => changes.hasCallIn(folder) || jobs.runsAny(({ cwd }) => isWithin(folder, cwd)),
    });
    this.#calls = new CallTable(isOnlyInstance, this.#journal);
    const methods = owner ? guardMethods(this.#methods(), owner, this.#worktrees.folder) : this.#methods();
    this.answer = answerFrames(
      connectInProcess([bind(WorkspaceServiceDefinition, methods)], log),
      this.#name,
    );
  }

  get instanceId(): string {
    return this.#calls.instanceId;
  }

  /** A stop would end a run's calls, or a background command. */
  get isBusy(): boolean {
    return this.#runs.size > 0;
  }

  /** What gc does for the server's own host, a personal one does by itself. */
  async cleanUp(request: CollectWorktreesRequest): Promise<WorktreeReport> {
    await this.#journal?.removeOld();
    return this.#worktrees.collect(request);
  }

  /** It has to get frames until this resolves, so that the last results reach their runners. */
  async stop(): Promise<void> {
    await Promise.all([this.#calls.drain(), this.#hooks.close()]);
    await this.#toolbox.close();
  }

  /** Ends all calls and processes at once. */
  async abandon(): Promise<void> {
    const callsEnded = this.#calls.abandon();
    await this.#hooks.close();
    await Promise.all([callsEnded, this.#toolbox.close()]);
  }

  #methods(): HostMethods {
    const calls = this.#calls;
    const hooks = this.#hooks;
    const worktrees = this.#worktrees;
    const { jobs, mcp, sandbox } = this.#toolbox;
    const mcpRequests = new McpRequests(mcp, (scope) => this.#open(scope));
    return {
      getHostStatus: async () => ({
        instanceId: calls.instanceId,
        process: {
          name: 'workspace-host',
          pid: process.pid,
          host: hostname(),
          backgroundJobs: jobs.runningCount() + calls.askingCount(),
        },
        runs: [...this.#runs.values()].map((run) => ({ run, tickets: calls.ticketsOf(run) })),
      }),
      checkSandbox: async () => ({ problem: await sandbox.problem() }),
      async resolveDirectory({ path }) {
        await checkDirectory(path);
        return { realPath: await realpath(path) };
      },
      readProject: async (request) => readProject(await this.#open(request.project), request, this.#env),
      findCommands: async (request) => pageOfCommands(await this.#open(request.project), request),
      async findMcpFile({ cwd }) {
        const directory = await findProjectServers(cwd);
        const file = directory === undefined ? undefined : await readMcpFile(directory);
        return { file, hookFiles: await findHookFiles(cwd) };
      },
      surveyMcpServers: (request, { signal }) => mcpRequests.survey(request, signal),
      describeMcpServers: (request) => mcpRequests.describe(request),
      getMcpPrompt: (request, { signal }) => mcpRequests.getPrompt(request, signal),
      actOnMcpSignIn: async (request) => ({ result: await mcpRequests.actOnSignIn(request) }),
      findHooks: async ({ project, sources }) =>
        findHookTriggers(await this.#open(project), required(sources, 'the sources')),
      runHooks: async (request) => {
        const scope = required(request.scope, 'the scope');
        const run = required(scope.run, 'the run');
        this.#runs.set(keyOf(run), run);
        return hooks.run(this.#project(scope.project), await this.#scopeOf(scope), request);
      },
      prepareCalls: (request) => this.#prepareCalls(request),
      runCall: (request, { signal }) => this.#runCall(request, signal),
      releaseCalls: async ({ runs }) => {
        for (const { run, tickets, hasEnded } of runs) {
          for (const ticket of tickets) calls.release(ticket);
          if (run && hasEnded && !jobs.runsFor(run)) this.#runs.delete(keyOf(run));
        }
        return {};
      },
      async stopRunWork(request) {
        const run = required(request.run, 'the run');
        for (const work of [calls, hooks]) work.stop((other) => isSameRun(other, run));
        await jobs.stopRun(run);
        return {};
      },
      listRunJobs: async ({ run }) => ({ jobs: jobs.ofRun(required(run, 'the run')) }),
      async listSessionJobs({ sessionId, refreshUrls }) {
        if (refreshUrls) await jobs.refreshUrls(sessionId);
        return {
          ...jobs.report(sessionId),
          revision: { instanceId: calls.instanceId, count: jobs.revision },
        };
      },
      async waitForJobChanges({ known }, { signal }) {
        const count = known?.instanceId === calls.instanceId ? known.count : undefined;
        if (count !== undefined) await jobs.waitForChange(count, signal);
        const revision = { instanceId: calls.instanceId, count: jobs.revision };
        return { revision, sessionIds: jobs.changedSessions(count ?? 0) };
      },
      stopSessionJobs: async ({ sessionId, jobId }) => ({ jobs: await jobs.stopSession(sessionId, jobId) }),
      async endSessionWork({ sessionId }) {
        for (const work of [calls, hooks]) work.stop((run) => run.sessionId === sessionId);
        await Promise.all([jobs.stopSession(sessionId), mcp.stopSession(sessionId)]);
        await sandbox.endSession(sessionId);
        return {};
      },
      readRecordedFile,
      diffRecordedFile: async (request) => ({
        diff: await diffRecordedFile(await this.#open(request.project), request),
      }),
      replaceRecordedFile: async (request) => ({
        failure: await replaceRecordedFile(request, this.#aroundWrites).then(() => '', describeError),
      }),
      readGitHead: async ({ cwd }) => ({ head: await readGitHead(cwd, this.#env) }),
      countCommits: async (request) => ({ count: await countCommits(request, this.#env) }),
      findChanges: (request) => this.#findChanges(request),
      maskTexts: async ({ project, texts }) => {
        const masker = new Masker(await projectOf(project, this.#env, this.#isPersonal).secrets());
        return { texts: texts.map((text) => masker.mask(text)) };
      },
      startWorktrees: async (request) => ({
        placements: await worktrees.start(this.#project(request.project), request),
      }),
      openWorktree: async (request) => ({
        needsSetup: await worktrees.open(this.#project(request.project), request),
      }),
      commitWorktree: ({ project, message }) =>
        worktrees.commit(this.#project(project), message).then(() => ({})),
      actOnWorktree: async ({ project, order, actionId }) => ({
        landing: await worktrees.act(this.#project(project), required(order, 'the order'), actionId),
      }),
      packWork: (request) => worktrees.pack(this.#project(request.project), request),
      receiveWork: async (request) => ({
        placement: await worktrees.receive(this.#project(request.project), request),
      }),
      dropReceivedWork: ({ project }) => worktrees.dropReceived(this.#project(project)).then(() => ({})),
      saveApprovalRules: async ({ project, rules }) => {
        const { home, profile, directory } = this.#project(project);
        return saveApprovalRules(home, profile, directory, rules).then(() => ({}));
      },
      appendMemory: async ({ project, name, text }) => {
        const { home, profile, directory } = this.#project(project);
        const isShared = name === 'USER.md' || name === 'MEMORY.md';
        return appendMemory(
          home,
          profile,
          isShared ? name : projectMemoryName(await findProjectRoot(directory)),
          text,
        );
      },
      collectWorktrees: async (request) => ({ report: await worktrees.collect(request) }),
    };
  }

  /** For a rewind or a landing, which the user has asked for and which no session's command made. */
  readonly #aroundWrites = (writes: Map<string, string>, work: () => Promise<void>): Promise<void> =>
    this.#toolbox.changes.whileWriting(writes, () =>
      this.#toolbox.sandbox.guards.whileChanging([...writes.keys()], work),
    );

  #project(scope: ProjectScope | undefined): Project {
    if (this.#calls.isDraining) throw hostOfflineError();
    return projectOf(scope, this.#env, this.#isPersonal);
  }

  async #open(scope: ProjectScope | undefined): Promise<Project> {
    const project = this.#project(scope);
    if (project.worktree && !existsSync(project.cwd)) await this.#worktrees.open(project);
    await checkDirectory(project.cwd);
    return project;
  }

  async #scopeOf(request: PrepareCallsRequest): Promise<CallScope> {
    return scopeOf(await this.#open(request.project), request, { env: this.#env, name: this.#name });
  }

  async #runCall(request: RunCallRequest, signal: AbortSignal): Promise<RunCallResponse> {
    const run = this.#calls.runOf(request.ticket);
    const progress = await this.#calls.follow(request, signal);
    return { ...progress, jobs: progress.end && run && this.#toolbox.jobs.ofRun(run) };
  }

  async #findChanges({ scope: given, take, lostTicket }: FindChangesRequest): Promise<FindChangesResponse> {
    if (this.#journal && advanceTicketTimeMs(lostTicket) !== undefined) return this.#journal.read(lostTicket);
    const { changes: recorder } = this.#toolbox;
    const opened = await this.#toolbox.open(await this.#scopeOf(required(given, 'the scope')));
    const scope = required(opened.changes, 'the recording');
    const blobs: Buffer[] = [];
    const save = (content: Buffer): BlobRef => keepBlob(blobs, content);
    const found = lostTicket
      ? recorder.findLostChanges(scope, save, lostTicket)
      : recorder.findJobChanges(scope, save, take);
    const changes = await found.catch((error: unknown) => [
      FileChange.create({ path: ALL_FILES, unrecorded: describeError(error) }),
    ]);
    return { changes, blobs };
  }

  async #prepareCalls(request: PrepareCallsRequest): Promise<PrepareCallsResponse> {
    const run = required(request.run, 'the run');
    const scope = await this.#scopeOf(request);
    this.#runs.set(keyOf(run), run);
    const prepared: PreparedCall[] = [];
    for (const call of request.calls) {
      const next = await this.#toolbox.prepare(call, scope);
      prepared.push(next);
      // The calls behind it have to be judged by what it leaves.
      if (next.kind === 'runnable' && next.mayChangeSomething) break;
    }
    // Only now, since a ticket's time to start is short.
    const calls = request.advanceTicket
      ? [this.#takeInAdvance(request, required(prepared[0], 'the call'), run)]
      : prepared.map((call) => this.#toMessage(call, run, request.mayRepeat));
    await Promise.all(startingAtOnce(request, calls).map((call) => this.#start(call)));
    return { calls: calls.map((kind) => ({ kind })), jobs: this.#toolbox.jobs.ofRun(run), warnings: [] };
  }

  #takeInAdvance(
    { advanceTicket: ticket, calls }: PrepareCallsRequest,
    call: PreparedCall,
    run: RunRef,
  ): PreparedKind {
    const isEdit = ['edit', 'write'].includes(calls[0]?.name ?? '');
    const start = isEdit && call.kind === 'runnable' && !call.approval ? call.run : undefined;
    const work: Work | undefined = start && { run, isRecorded: true, start };
    return this.#calls.addInAdvance(ticket, work)
      ? { $case: 'runnable', runnable: RunnableCall.create({ ticket, mayChangeSomething: true }) }
      : this.#toMessage(call, run, false);
  }

  async #start(call: RunnableCall): Promise<void> {
    const signal = AbortSignal.timeout(FIRST_PROGRESS_MS);
    call.progress = await this.#runCall(RunCallRequest.create({ ticket: call.ticket }), signal).catch(
      (error: unknown) => {
        if (!signal.aborted) throw error;
        return undefined;
      },
    );
  }

  #toMessage(call: PreparedCall, run: RunRef, mayRepeat: boolean): PreparedKind {
    switch (call.kind) {
      case 'refused':
        return { $case: 'refused', refused: call.result };
      case 'clarification':
        return { $case: 'clarification', clarification: call.clarification };
      case 'delegation':
        return { $case: 'delegation', delegation: call.delegation };
      case 'runnable': {
        const { mayChangeSomething, approval, isUnmasked, inputBlob = '', run: start } = call;
        const ticket = start
          ? this.#calls.add({ run, isRecorded: mayChangeSomething && !mayRepeat, start })
          : '';
        return {
          $case: 'runnable',
          runnable: { ticket, mayChangeSomething, approval, isUnmasked, inputBlob, progress: undefined },
        };
      }
    }
  }
}

/** See `starts_reads` and `advance_ticket`. Reading a job uses its output up, so that waits for a ticket that can be asked again. */
function startingAtOnce(
  { calls, startsReads, advanceTicket }: PrepareCallsRequest,
  prepared: PreparedKind[],
): RunnableCall[] {
  const starting: RunnableCall[] = [];
  for (const [index, kind] of prepared.entries()) {
    if (kind?.$case !== 'runnable' || kind.runnable.approval) break;
    const { ticket, mayChangeSomething, inputBlob } = kind.runnable;
    const isRead = startsReads && !mayChangeSomething && !inputBlob && calls[index]?.name !== 'job';
    if (ticket && (isRead || ticket === advanceTicket)) starting.push(kind.runnable);
  }
  return starting;
}

function keyOf({ sessionId, runId }: RunRef): string {
  return `${sessionId} ${runId}`;
}
