import { existsSync } from 'node:fs';
import { realpath } from 'node:fs/promises';
import { hostname } from 'node:os';
import { answerFrames, type FrameAnswerer, hostOfflineError } from '@coppice/bus';
import { type Environment, findProjectServers, readMcpFile } from '@coppice/profile';
import {
  type BlobRef,
  describeError,
  FileChange,
  type FindChangesRequest,
  type FindChangesResponse,
  type PrepareCallsRequest,
  type PrepareCallsResponse,
  type PreparedCall as PreparedCallMessage,
  type ProjectScope,
  required,
  type RunRef,
  WorkspaceServiceDefinition,
} from '@coppice/protocol';
import { bind, connectInProcess, type Logger } from '@coppice/runtime';
import { ALL_FILES } from '@coppice/thread';
import { isWithin, Masker } from '@coppice/tools';
import type { ServiceImplementation } from 'nice-grpc';
import { CallTable, isSameRun } from './call-table';
import { writesOf } from './changes/change-recorder';
import { keepBlob } from './files/regular-file';
import { countCommits, diffRecordedFile, readRecordedFile, replaceRecordedFile } from './files/rewind-files';
import { knownServers, surveyKnownServers } from './mcp/known-servers';
import { scopeOf } from './project/call-scope';
import { type Project, projectOf } from './project/environment';
import { checkDirectory, pageOfCommands, readProject } from './project/read-project';
import { Toolbox } from './toolbox';
import type { PreparedCall } from './toolbox-contract';
import { Worktrees } from './worktrees/worktrees';

export interface HostOptions {
  /** For the sessions that have no environment of their own. */
  readonly env: Environment;
  /** Every earlier instance is known to be dead, as in the embedded process. */
  readonly isOnlyInstance: boolean;
  readonly log: Logger;
}

/** Serves WorkspaceService on this machine. It has no connection of its own: whoever runs it brings it the frames. */
export class WorkspaceHost {
  readonly answer: FrameAnswerer;
  readonly #env: Environment;
  readonly #toolbox: Toolbox;
  readonly #calls: CallTable;
  readonly #worktrees: Worktrees;
  /** See GetHostStatusResponse.runs. */
  readonly #runs = new Map<string, RunRef>();

  constructor({ env, isOnlyInstance, log }: HostOptions) {
    this.#env = env;
    this.#toolbox = new Toolbox(env);
    // So that the first session doesn't wait for it.
    void this.#toolbox.sandbox.problem();
    const { jobs, changes } = this.#toolbox;
    this.#worktrees = new Worktrees(env, {
      aroundWrites: (top, written, work) => this.#aroundWrites(writesOf(top, written), work),
      isBusy: (folder) => changes.hasCallIn(folder) || jobs.runsAny(({ cwd }) => isWithin(folder, cwd)),
    });
    this.#calls = new CallTable(isOnlyInstance);
    this.answer = answerFrames(connectInProcess([bind(WorkspaceServiceDefinition, this.#methods())], log));
  }

  get instanceId(): string {
    return this.#calls.instanceId;
  }

  /** It has to get frames until this resolves, so that the last results reach their runners. */
  async stop(): Promise<void> {
    await this.#calls.drain();
    await this.#toolbox.close();
  }

  /** Ends all calls and processes at once. */
  async abandon(): Promise<void> {
    this.#calls.stop(() => true);
    await this.#toolbox.close();
  }

  #methods(): ServiceImplementation<WorkspaceServiceDefinition> {
    const calls = this.#calls;
    const worktrees = this.#worktrees;
    const { jobs, mcp, sandbox } = this.#toolbox;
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
      readProject: async ({ project }) => readProject(await this.#open(project)),
      findCommands: async (request) => pageOfCommands(await this.#open(request.project), request),
      async findMcpFile({ cwd }) {
        const directory = await findProjectServers(cwd);
        return { file: directory === undefined ? undefined : await readMcpFile(directory) };
      },
      surveyMcpServers: async ({ project, sources, sessionId }, { signal }) => {
        const known = await knownServers(await this.#open(project), required(sources, 'the sources'));
        return surveyKnownServers(mcp, sessionId, known, signal);
      },
      prepareCalls: (request) => this.#prepareCalls(request),
      runCall: async (request, { signal }) => {
        const run = calls.runOf(request.ticket);
        const progress = await calls.follow(request, signal);
        return { ...progress, jobs: progress.end && run && jobs.ofRun(run) };
      },
      releaseCalls: async ({ runs }) => {
        for (const { run, tickets, hasEnded } of runs) {
          for (const ticket of tickets) calls.release(ticket);
          if (run && hasEnded && !jobs.runsFor(run)) this.#runs.delete(keyOf(run));
        }
        return {};
      },
      async stopRunWork(request) {
        const run = required(request.run, 'the run');
        calls.stop((other) => isSameRun(other, run));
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
        calls.stop((run) => run.sessionId === sessionId);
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
      countCommits: async (request) => ({ count: await countCommits(request, this.#env) }),
      findChanges: (request) => this.#findChanges(request),
      maskTexts: async ({ project, texts }) => {
        const masker = new Masker(await projectOf(project, this.#env).secrets());
        return { texts: texts.map((text) => masker.mask(text)) };
      },
      startWorktrees: async (request) => ({
        placements: await worktrees.start(this.#project(request.project), request),
      }),
      openWorktree: async ({ project, isSetUp }) => ({
        needsSetup: await worktrees.open(this.#project(project), isSetUp),
      }),
      commitWorktree: ({ project, message }) =>
        worktrees.commit(this.#project(project), message).then(() => ({})),
      actOnWorktree: async ({ project, order, actionId }) => ({
        landing: await worktrees.act(this.#project(project), required(order, 'the order'), actionId),
      }),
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
    return projectOf(scope, this.#env);
  }

  async #open(scope: ProjectScope | undefined): Promise<Project> {
    const project = this.#project(scope);
    if (project.worktree && !existsSync(project.cwd)) await this.#worktrees.open(project, false);
    await checkDirectory(project.cwd);
    return project;
  }

  async #findChanges({ scope: given, take, lostTicket }: FindChangesRequest): Promise<FindChangesResponse> {
    const request = required(given, 'the scope');
    const { changes: recorder } = this.#toolbox;
    const scope = await this.#toolbox.changeScopeOf(
      await scopeOf(await this.#open(request.project), request, this.#env),
    );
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
    const scope = await scopeOf(await this.#open(request.project), request, this.#env);
    this.#runs.set(keyOf(run), run);
    const prepared: PreparedCall[] = [];
    for (const call of request.calls) {
      const next = await this.#toolbox.prepare(call, scope);
      prepared.push(next);
      // The calls behind it have to be judged by what it leaves.
      if (next.kind === 'runnable' && next.mayChangeSomething) break;
    }
    // Only now, since a ticket's time to start is short.
    return {
      calls: prepared.map((call) => ({ kind: this.#toMessage(call, run, request.mayRepeat) })),
      jobs: this.#toolbox.jobs.ofRun(run),
    };
  }

  #toMessage(call: PreparedCall, run: RunRef, mayRepeat: boolean): PreparedCallMessage['kind'] {
    switch (call.kind) {
      case 'refused':
        return { $case: 'refused', refused: call.result };
      case 'clarification':
        return { $case: 'clarification', clarification: { question: call.question } };
      case 'delegation':
        return { $case: 'delegation', delegation: call.delegation };
      case 'runnable': {
        const { mayChangeSomething, approval, isUnmasked, inputBlob = '', run: start } = call;
        const ticket = start
          ? this.#calls.add({ run, isRecorded: mayChangeSomething && !mayRepeat, start })
          : '';
        return {
          $case: 'runnable',
          runnable: { ticket, mayChangeSomething, approval, isUnmasked, inputBlob },
        };
      }
    }
  }
}

function keyOf({ sessionId, runId }: RunRef): string {
  return `${sessionId} ${runId}`;
}
