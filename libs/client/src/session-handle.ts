import {
  type AbortRunResponse,
  type Answer,
  type BackgroundJob,
  type ChangeGoalRequest,
  type ContextUse,
  CoppiceError,
  type Entry,
  type ExportFormat,
  type GetRolloutResponse,
  type Input,
  InputState,
  type InputStatus,
  type McpServer,
  type MoveSessionResponse,
  type NewSession,
  type Note,
  type PredictRequest,
  type PredictResponse,
  ProblemCode,
  type Queue,
  required,
  type Run,
  RunState,
  type Session,
  type SessionTool,
  type SettingsChange,
  type TaskRef,
  type UserMessage,
} from '@coppice/protocol';
import { hostName, liveEntries } from '@coppice/thread';
import { v4 as newId } from 'uuid';
import type { Link } from './link';
import {
  followInput,
  type FollowOptions,
  type InputProgress,
  readStatus,
  statusOfRun,
  waitForOutcome,
} from './outcome';
import { PagedList } from './paging';
import type { GatewayClient } from './services';
import { SessionChanges } from './session-changes';
import { SessionQueue } from './session-queue';
import { SessionTree } from './session-tree';
import { SessionWorktree } from './session-worktree';
import { type WatchItem, watchSession } from './watch';

export interface RunLimits {
  readonly maxSteps?: number;
  readonly maxCostUsd?: number;
  /** Nobody is there to answer: see `Run.unattended`. */
  readonly unattended?: boolean;
}

export interface SendOptions extends RunLimits {
  /** The same id again gives the first input. Pass one only to know it before the gateway answers. */
  readonly id?: string;
  /** Unset: a follow-up. */
  readonly queue?: Queue;
  /** Applied when the message is delivered. */
  readonly settings?: SettingsChange;
  /** In place of the link's. */
  readonly environment?: Record<string, string>;
  readonly signal?: AbortSignal;
}

export interface PlanAnswer extends Pick<SendOptions, 'id' | 'maxCostUsd' | 'unattended' | 'signal'> {
  readonly approve: boolean;
  /** A rejection needs one. */
  readonly comment?: string;
}

export type GoalChange = NonNullable<ChangeGoalRequest['change']>;

/** What `withdraw` stopped. */
export type Withdrawn = 'input' | 'run' | 'nothing';

const WITHDRAW_TIMEOUT_MS = 20_000;

/**
 * Every action on one session, for all clients. It makes the ids that make a retry harmless, and retries while the
 * gateway is away. It holds no state, so make one wherever it is needed.
 *
 * An action that starts work returns once that is stored, with a status to pass to `wait` or `follow`. A signal that is
 * given to a change stops the retries, but not a try that is under way, so the caller learns what became of that.
 */
export class SessionHandle {
  readonly id: string;
  readonly link: Link;
  readonly queue: SessionQueue;
  readonly tree: SessionTree;
  readonly changes: SessionChanges;
  readonly worktree: SessionWorktree;

  constructor(link: Link, id: string) {
    this.id = id;
    this.link = link;
    this.queue = new SessionQueue(link, id);
    this.tree = new SessionTree(link, id);
    this.changes = new SessionChanges(link, id);
    this.worktree = new SessionWorktree(link, id);
  }

  async read(): Promise<Session> {
    return sessionOf(await this.link.call(({ sessions }) => sessions.getSession({ sessionId: this.id })));
  }

  /** The events after a cursor, and the deltas, with no gap and no repeat across reconnects. */
  watch({ signal, ...request }: FollowOptions & { cursor: number }): AsyncGenerator<WatchItem, void> {
    return watchSession(this.link, { sessionId: this.id, ...request }, { signal });
  }

  async send(message: UserMessage, options: SendOptions = {}): Promise<InputStatus> {
    await this.link.wakeHost(this.id, { isPrompt: true });
    return submit(this.link, { sessionId: this.id }, message, options);
  }

  /**
   * Releases held inputs, or else takes up work that was cut short. With `retry`, that work comes first.
   * A run that waits out an outage tries now.
   */
  async continue({ retry }: { retry?: boolean } = {}): Promise<InputStatus> {
    await this.link.wakeHost(this.id, { isPrompt: true });
    const request = { ...this.#newRun(), retry };
    const response = await this.link.call(({ runs }) => runs.continueSession(request));
    if (response.run?.id === request.runId) this.link.rememberEnvironment(this.id, request.environment);
    return statusOf(response);
  }

  async compact({ focus }: { focus?: string } = {}): Promise<InputStatus> {
    const request = { ...this.#newRun(), focus };
    return statusOf(await this.link.call(({ runs }) => runs.compactSession(request)));
  }

  /** Answers an approval or a clarification. A CONFLICT if the question is no longer open. */
  async answer(questionId: string, kind: Answer['kind'], signal?: AbortSignal): Promise<InputStatus> {
    await this.link.wakeHost(this.id);
    const request = { sessionId: this.id, questionId, answer: { kind } };
    return statusOf(await this.#resumeWork(({ runs }) => runs.answerQuestion(request), signal));
  }

  async answerPlan(planId: number, { id = newId(), signal, ...answer }: PlanAnswer): Promise<InputStatus> {
    await this.link.wakeHost(this.id, { isPrompt: !answer.approve });
    const { environment } = this.link;
    const request = { ...answer, sessionId: this.id, planId, submissionId: id, environment };
    const { status } = await this.#resumeWork(({ runs }) => runs.answerPlan(request), signal);
    if (!answer.approve) this.link.rememberEnvironment(this.id, environment);
    return required(status, 'the status');
  }

  /** Stops that run and never a later one. Waiting inputs are held, or with `returnInputs` taken out. */
  async abort(
    runId: string,
    { returnInputs, signal }: { returnInputs?: boolean; signal?: AbortSignal } = {},
  ): Promise<AbortRunResponse> {
    const request = { sessionId: this.id, runId, returnInputs, requestId: newId() };
    const response = await this.link.call(({ runs }) => runs.abortRun(request, { signal }), signal);
    return { ...response, returnedInputs: await this.queue.withMessages(response.returnedInputs) };
  }

  /**
   * Takes an input back if it still waits, or else stops the run that it went into. No other run is touched.
   * `warn` gets the run's warnings that `status` lacks, such as which background commands the stop ended.
   */
  async withdraw(status: InputStatus, warn?: (warning: string) => void): Promise<Withdrawn> {
    const signal = AbortSignal.timeout(WITHDRAW_TIMEOUT_MS);
    let input = required(status.input, 'the input');
    if (input.state === InputState.WAITING)
      input = required((await this.queue.takeBack(input.id, signal)).input, 'the input');
    if (input.state === InputState.CLEARED) return 'input';
    const { run } = await this.abort(input.runId, { signal });
    for (const warning of run?.warnings.slice(status.run?.warnings.length) ?? []) warn?.(warning);
    return run?.state === RunState.INTERRUPTED ? 'run' : 'nothing';
  }

  /** Ends the run's wait before it asks the model again. It is tried once, since a later try could end a later wait. */
  async cancelRetry(runId: string): Promise<Run> {
    return required((await this.link.client.runs.cancelRetry({ sessionId: this.id, runId })).run, 'the run');
  }

  /** How an input stands now, or with only a `runId`, how that run does. */
  status(work: Partial<Pick<Input, 'id' | 'runId'>>, signal?: AbortSignal): Promise<InputStatus> {
    return readStatus(this.link, { ...work, sessionId: this.id }, signal);
  }

  /** Waits until the work has an outcome. The signal stops only the waiting. */
  wait(work: InputStatus, signal?: AbortSignal): Promise<InputStatus> {
    return waitForOutcome(this.link, work, signal);
  }

  /** Everything that happens in the session from that status on, and how the work stands after each item. */
  follow(work: InputStatus, options?: FollowOptions): AsyncGenerator<InputProgress, void> {
    return followInput(this.link, work, options);
  }

  async configure(settings: Partial<SettingsChange>): Promise<Session> {
    const request = { sessionId: this.id, settings, environment: this.link.environment };
    return sessionOf(await this.link.call(({ sessions }) => sessions.configureSession(request)));
  }

  async changeGoal(change: GoalChange): Promise<Session> {
    return sessionOf(
      await this.link.call(({ sessions }) => sessions.changeGoal({ sessionId: this.id, change })),
    );
  }

  async rename(title: string): Promise<Session> {
    return sessionOf(
      await this.link.call(({ sessions }) => sessions.renameSession({ sessionId: this.id, title })),
    );
  }

  /**
   * To another directory of its host, or with `host` to a worktree of that directory on another. There a turn that was
   * under way goes on.
   */
  async move(
    cwd: string,
    { host }: { host?: string | undefined } = {},
  ): Promise<MoveSessionResponse & { session: Session }> {
    const before = await this.read();
    await this.link.wakeHost(this.id);
    // A move to the current directory doesn't ask this machine's host to serve a new folder.
    await this.link.place(
      { cwd, host: host || hostName(before.host) },
      { isStored: !host && cwd === before.cwd },
    );
    const request = {
      sessionId: this.id,
      cwd,
      host,
      requestId: newId(),
      continueTurn: before.activeRun !== undefined,
    };
    const response = await this.link.call(({ sessions }) => sessions.moveSession(request));
    return { ...response, session: sessionOf(response) };
  }

  async reload(): Promise<Session> {
    return sessionOf(await this.link.call(({ sessions }) => sessions.reloadSession({ sessionId: this.id })));
  }

  async addNote(note: Partial<Note>): Promise<Session> {
    return sessionOf(await this.link.call(({ sessions }) => sessions.addNote({ sessionId: this.id, note })));
  }

  async setMcpServers(servers: McpServer[]): Promise<void> {
    await this.link.call(({ sessions }) => sessions.setMcpServers({ sessionId: this.id, servers }));
  }

  async delete(): Promise<void> {
    await this.link.call(({ sessions }) => sessions.deleteSession({ sessionId: this.id }));
  }

  /** The entries that the next model request is built from. */
  async context(): Promise<Entry[]> {
    const path = new PagedList(
      this.link,
      ({ sessions }, page) => sessions.getContext({ sessionId: this.id, ...page }),
      (page) => page.entries,
    );
    return liveEntries(await path.all());
  }

  /** What fills the window of the next model request. */
  async contextUse(signal?: AbortSignal): Promise<ContextUse> {
    const request = { sessionId: this.id };
    const { use } = await this.link.call(({ setup }) => setup.measureContext(request, { signal }), signal);
    return required(use, 'the measure');
  }

  async tools(): Promise<SessionTool[]> {
    return (await this.link.call(({ setup }) => setup.listTools({ sessionId: this.id }))).tools;
  }

  /** The background commands that run. `Session.jobs` has them too, and follows them in a watch. */
  async jobs(signal?: AbortSignal): Promise<BackgroundJob[]> {
    return (await this.link.call(({ jobs }) => jobs.listJobs({ sessionId: this.id }, { signal }), signal))
      .jobs;
  }

  /** Stops that job, or else all. Returns the jobs that it ended. */
  async stopJobs(jobId?: string): Promise<BackgroundJob[]> {
    return (await this.link.call(({ jobs }) => jobs.stopJobs({ sessionId: this.id, jobId }))).jobs;
  }

  /** Guesses the user's next message. That may cost money. */
  predict(
    options: Partial<Omit<PredictRequest, 'sessionId'>> = {},
    signal?: AbortSignal,
  ): Promise<PredictResponse> {
    const request = { environment: this.link.environment, ...options, sessionId: this.id };
    return this.link.call(({ predictions }) => predictions.predict(request, { signal }), signal);
  }

  rollout(): Promise<GetRolloutResponse> {
    return this.link.call(({ exports }) => exports.getRollout({ sessionId: this.id }));
  }

  /** If the gateway restarts meanwhile, `consume` is called again, from the first byte. */
  export<Result>(
    format: ExportFormat,
    consume: ChunkConsumer<Result>,
    signal?: AbortSignal,
  ): Promise<Result> {
    const request = { sessionId: this.id, format };
    return this.link.call(
      ({ exports }) => consume(chunksOf(exports.exportSession(request, { signal }))),
      signal,
    );
  }

  /** An attachment, or a tool's whole output. `consume` may be called again, as for `export`. */
  readBlob<Result>(sha256: string, consume: ChunkConsumer<Result>): Promise<Result> {
    return this.link.call(({ blobs }) => consume(chunksOf(blobs.getBlob({ sessionId: this.id, sha256 }))));
  }

  #newRun(): { sessionId: string; runId: string; environment: Record<string, string> } {
    return { sessionId: this.id, runId: newId(), environment: this.link.environment };
  }

  /** Sends the prompt's environment first, since the gateway may have restarted while no watch was open. */
  #resumeWork<Result>(
    call: (client: GatewayClient) => Promise<Result>,
    signal: AbortSignal | undefined,
  ): Promise<Result> {
    return this.link.call(async (client) => {
      await this.link.resendEnvironment(this.id);
      return call(client);
    }, signal);
  }
}

/** Makes a session and stores its first message, in one commit. */
export async function startSession(
  link: Link,
  newSession: NewSession,
  message: UserMessage,
  options: SendOptions & { readonly task?: TaskRef } = {},
): Promise<InputStatus> {
  return submit(link, { newSession: await link.place(newSession) }, message, options);
}

async function submit(
  link: Link,
  target: { sessionId: string } | { newSession: NewSession },
  message: UserMessage,
  { id = newId(), environment = link.environment, signal, ...options }: SendOptions,
): Promise<InputStatus> {
  const request = { ...options, ...target, submissionId: id, message, environment };
  const { status } = await link.call(({ inputs }) => inputs.submitInput(request), signal);
  if (!status)
    throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, 'The message is empty, so nothing was sent.');
  link.rememberEnvironment(sessionOf(status).id, environment);
  return status;
}

type ChunkConsumer<Result> = (chunks: AsyncIterable<Uint8Array>) => Promise<Result>;

async function* chunksOf(responses: AsyncIterable<{ chunk: Uint8Array }>): AsyncGenerator<Uint8Array> {
  for await (const { chunk } of responses) yield chunk;
}

function sessionOf(response: { session: Session | undefined }): Session {
  return required(response.session, 'the session');
}

function statusOf(response: { run: Run | undefined; session: Session | undefined }): InputStatus {
  return statusOfRun(required(response.run, 'the run'), sessionOf(response));
}
