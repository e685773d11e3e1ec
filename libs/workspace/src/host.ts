import { realpath } from 'node:fs/promises';
import { hostname } from 'node:os';
import { resolve } from 'node:path';
import { answerFrames, type FrameAnswerer, hostOfflineError } from '@coppice/bus';
import {
  type Environment,
  findProjectServers,
  ownPaths,
  readMcpFile,
  rulesThatHoldIn,
} from '@coppice/profile';
import {
  describeError,
  type DiffRecordedFileRequest,
  McpSources,
  type PrepareCallsRequest,
  type PrepareCallsResponse,
  type PreparedCall as PreparedCallMessage,
  type ProjectScope,
  type ReadRecordedFileRequest,
  ReadRecordedFileResponse,
  type ReplaceRecordedFileRequest,
  required,
  type RunRef,
  WorkspaceServiceDefinition,
} from '@coppice/protocol';
import { bind, connectInProcess, type Logger } from '@coppice/runtime';
import { Masker } from '@coppice/tools';
import type { ServiceImplementation } from 'nice-grpc';
import { CallTable, isSameRun } from './call-table';
import { RecordedFile } from './files/restore-file';
import { maskedDiff } from './files/unified-diff';
import { knownServers, launchNamed, surveyKnownServers } from './mcp/known-servers';
import { type Project, projectOf } from './project/environment';
import { checkDirectory, pageOfCommands, readProject } from './project/read-project';
import { Toolbox } from './toolbox';
import type { CallScope, PreparedCall } from './toolbox-contract';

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
  /** See GetHostStatusResponse.runs. */
  readonly #runs = new Map<string, RunRef>();

  constructor({ env, isOnlyInstance, log }: HostOptions) {
    this.#env = env;
    this.#toolbox = new Toolbox(env);
    // So that the first session doesn't wait for it.
    void this.#toolbox.sandbox.problem();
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
        failure: await sandbox.guards
          .whileChanging([resolve(await realpath(request.cwd), request.path)], () =>
            replaceRecordedFile(request),
          )
          .then(() => '', describeError),
      }),
    };
  }

  async #open(scope: ProjectScope | undefined): Promise<Project> {
    if (this.#calls.isDraining) throw hostOfflineError();
    const project = projectOf(scope, this.#env);
    await checkDirectory(project.cwd);
    return project;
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
      calls: prepared.map((call) => ({ kind: this.#toMessage(call, run) })),
      jobs: this.#toolbox.jobs.ofRun(run),
    };
  }

  #toMessage(call: PreparedCall, run: RunRef): PreparedCallMessage['kind'] {
    switch (call.kind) {
      case 'refused':
        return { $case: 'refused', refused: call.result };
      case 'clarification':
        return { $case: 'clarification', clarification: { question: call.question } };
      case 'delegation':
        return { $case: 'delegation', delegation: call.prompt };
      case 'runnable': {
        const { mayChangeSomething, approval, isUnmasked, inputBlob = '', run: start } = call;
        const ticket = start ? this.#calls.add({ run, isRecorded: mayChangeSomething, start }) : '';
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

async function scopeOf(
  project: Project,
  request: PrepareCallsRequest,
  hostEnv: Environment,
): Promise<CallScope> {
  const { sessionId, runId } = required(request.run, 'the run');
  const { cwd, home, profile } = project;
  const sources = request.mcpSources ?? McpSources.create();
  return {
    sessionId,
    runId,
    rootSessionId: request.rootSessionId || undefined,
    cwd,
    env: project.toolEnv,
    secrets: await project.secrets(),
    tools: request.tools,
    policy: { mode: request.approvalMode, ...rulesThatHoldIn(cwd, request) },
    sandboxWritable: request.sandboxWritable,
    // A session in another home mustn't open the usual one either.
    ownPaths: [
      ...ownPaths(home, profile),
      '~/.coppice',
      ...[hostEnv['COPPICE_HOST_TOKEN_FILE'] || []].flat(),
    ],
    seenFiles: request.seenFiles,
    mcp: {
      tools: request.mcpTools,
      launchOf: async (name) => launchNamed(await knownServers(project, sources), name),
    },
  };
}

async function readRecordedFile({
  cwd,
  path,
  contentUnlessVersion,
}: ReadRecordedFileRequest): Promise<ReadRecordedFileResponse> {
  const recorded = await RecordedFile.at(cwd, path);
  const { name } = recorded;
  try {
    const { file, version } = await recorded.read();
    const isWanted = contentUnlessVersion !== undefined && version !== contentUnlessVersion;
    const missingFolders = file ? 0 : await recorded.countMissingFolders();
    return ReadRecordedFileResponse.create({
      name,
      version,
      file: isWanted ? file : undefined,
      missingFolders,
    });
  } catch (error) {
    return ReadRecordedFileResponse.create({ name, failure: describeError(error) });
  }
}

async function diffRecordedFile(
  project: Project,
  { path, wanted }: DiffRecordedFileRequest,
): Promise<string> {
  const recorded = await RecordedFile.at(project.cwd, path);
  const { file } = await recorded.read();
  return maskedDiff(
    new Masker(await project.secrets()),
    recorded.name,
    file?.content,
    wanted && Buffer.from(wanted),
  );
}

async function replaceRecordedFile({
  cwd,
  path,
  expectedVersion,
  wanted,
  writeId,
  madeFolders,
}: ReplaceRecordedFileRequest): Promise<void> {
  const recorded = await RecordedFile.at(cwd, path);
  await recorded.replace(
    expectedVersion,
    wanted && { content: Buffer.from(wanted.content), mode: wanted.mode },
    writeId,
  );
  if (!wanted) await recorded.removeEmptyFolders(madeFolders);
}
