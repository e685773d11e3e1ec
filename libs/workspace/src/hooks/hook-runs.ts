// Runs the hooks of an event, and keeps their verdicts for a runner that takes the run over.
import { normalize, resolve } from 'node:path';
import { stripVTControlCharacters } from 'node:util';
import { hostOfflineError } from '@coppice/bus';
import {
  ApprovalMode,
  CoppiceError,
  describeError,
  HookDecision,
  HookEvent,
  HookVerdict,
  ProblemCode,
  required,
  type RunHooksRequest,
  RunHooksResponse,
  type RunRef,
  ToolResult,
} from '@coppice/protocol';
import { hookEventName, keepEnds, oneLine } from '@coppice/thread';
import { hookNamesOf, isTriggered, Masker } from '@coppice/tools';
import { keepBlob, sha256Of } from '../files/regular-file';
import { within } from '../process/within';
import type { Project } from '../project/environment';
import type { Toolbox } from '../toolbox';
import type { CallIo, CallScope } from '../toolbox-contract';
import { argumentsFrom, claudeInput, claudeResponse, fieldsOf, meetsCondition } from './claude-calls';
import { type KnownHook, knownHooks } from './find-hooks';
import { type ParsedVerdict, readVerdict } from './read-verdict';
import { runHook } from './run-hook';

const MAX_TEXT_BYTES = 10_000;
const MAX_COMMAND_CHARACTERS = 200;
/** Far longer than it takes another runner to take a run over. */
const KEEP_MS = 60_000;
/** The question or the answer that a notification tells of waits this long, so that a quick failure is on record. */
const NOTIFICATION_WAIT_MS = 1000;
/** They come before each read, or beside other work, and aren't meant to change files. */
const UNRECORDED_EVENTS: readonly HookEvent[] = [HookEvent.PRE_TOOL_USE, HookEvent.NOTIFICATION];

const PERMISSION_MODES: Record<ApprovalMode, string> = {
  [ApprovalMode.UNSPECIFIED]: 'default',
  [ApprovalMode.ASK]: 'default',
  [ApprovalMode.ASK_COMMAND]: 'acceptEdits',
  [ApprovalMode.SANDBOX]: 'acceptEdits',
  [ApprovalMode.AUTO]: 'bypassPermissions',
};

interface Started {
  readonly run: RunRef;
  readonly stopping: AbortController;
  /** Each hook's process, those in the background too. */
  readonly running: Promise<unknown>[];
}

export class HookRuns {
  readonly #toolbox: Toolbox;
  readonly #started = new Map<string, Started & { response: Promise<RunHooksResponse> }>();

  constructor(toolbox: Toolbox) {
    this.#toolbox = toolbox;
  }

  run(project: Project, scope: CallScope, request: RunHooksRequest): Promise<RunHooksResponse> {
    const run = required(request.scope?.run, 'the run');
    const key = `${run.sessionId} ${run.runId} ${request.id}`;
    const earlier = this.#started.get(key);
    if (earlier) return earlier.response;
    const started: Started = { run, stopping: new AbortController(), running: [] };
    const response = this.#runAll(project, scope, request, started);
    this.#started.set(key, { ...started, response });
    response.then(
      async () => {
        await Promise.all(started.running);
        setTimeout(() => this.#started.delete(key), KEEP_MS).unref();
      },
      () => this.#started.delete(key),
    );
    return response;
  }

  stop(isStopped: (run: RunRef) => boolean): void {
    for (const { run, stopping } of this.#started.values())
      if (isStopped(run)) stopping.abort(new CoppiceError(ProblemCode.STOPPED, 'The run was stopped.'));
  }

  /** A hook that this cuts off has no verdict, and runs again when the host is back. */
  async close(): Promise<void> {
    const all = [...this.#started.values()];
    for (const { stopping } of all) stopping.abort(hostOfflineError());
    await Promise.all(all.flatMap(({ running }) => running));
  }

  async #runAll(
    project: Project,
    scope: CallScope,
    request: RunHooksRequest,
    { stopping: { signal }, running }: Started,
  ): Promise<RunHooksResponse> {
    const { event, call, transcript } = request;
    const masker = new Masker(scope.secrets);
    const { cwd, sandbox, locate, changes } = await this.#toolbox.open(scope, masker);
    const given = call ? fieldsOf(call) : {};
    const absolute = (path: string): Promise<string> =>
      locate(path).then(
        ({ named }) => normalize(named),
        () => resolve(cwd, path),
      );
    const toolInput = call ? await claudeInput(call.name, given, absolute) : {};
    const { hooks: known } = await knownHooks(project, required(request.sources, 'the sources'));
    const hooks = withoutRepeats(
      known.filter(
        ({ hook: { trigger, condition }, projectDir }) =>
          trigger &&
          isTriggered(trigger, event, call?.name ?? request.cause) &&
          (!condition || (call && meetsCondition(condition, call, toolInput, projectDir))),
      ),
    );
    const input = { ...commonInput(request, scope, cwd), ...eventInput(request, toolInput) };

    const withArguments = (parsed: ParsedVerdict): ParsedVerdict =>
      call && parsed.updatedInput && parsed.decision < HookDecision.FAILED
        ? { ...parsed, arguments: argumentsFrom(call.name, parsed.updatedInput, toolInput, given) }
        : parsed;
    const verdictOf = async (each: KnownHook): Promise<HookVerdict> => {
      const startedAt = performance.now();
      const failed = (reason: string): ParsedVerdict => ({ decision: HookDecision.FAILED, reason });
      const verdict = each.obstacle
        ? Promise.resolve(failed(`It wasn't run. ${each.obstacle}`))
        : runHook(each, { input, transcript, cwd, env: scope.env, sandbox, signal })
            .then((output) => withArguments(readVerdict(event, output)))
            .catch((error: unknown) => failed(describeError(error)));
      running.push(verdict);
      const waitMs = each.hook.isAsync
        ? 0
        : event === HookEvent.NOTIFICATION
          ? NOTIFICATION_WAIT_MS
          : undefined;
      const parsed: ParsedVerdict = (await (waitMs === undefined ? verdict : within(waitMs, verdict))) ?? {
        decision: HookDecision.STARTED,
      };
      const shown = (text = ''): string =>
        keepEnds(masker.mask(stripVTControlCharacters(text)), MAX_TEXT_BYTES);
      return HookVerdict.create({
        command: oneLine(masker.mask(each.hook.command), MAX_COMMAND_CHARACTERS),
        decision: parsed.decision,
        reason: shown(parsed.reason),
        context: shown(parsed.context),
        message: shown(parsed.message),
        arguments: parsed.arguments && masker.mask(parsed.arguments),
        durationMs: Math.round(performance.now() - startedAt),
      });
    };

    const response = RunHooksResponse.create();
    const runEach = async (): Promise<ToolResult> => {
      response.verdicts = await Promise.all(hooks.map(verdictOf));
      return ToolResult.create();
    };
    if (!changes || hooks.length === 0 || UNRECORDED_EVENTS.includes(event)) await runEach();
    else {
      const recorded = {
        ...changes,
        isSelfReporting: false,
        repeatKey: sha256Of(Buffer.from(`${scope.runId} ${request.id}`)),
        writable: undefined,
        // However long a formatter takes, its change to the call's file is its own.
        namedPaths: () =>
          Promise.resolve((request.result?.fileChanges ?? []).map(({ path }) => resolve(cwd, path))),
      };
      const io = recordingIo(response.blobs, signal);
      response.fileChanges = (await this.#toolbox.changes.record(recorded, io, runEach)).fileChanges;
    }
    signal.throwIfAborted();
    return response;
  }
}

/** The same command in two files, or under two matchers, runs once. */
function withoutRepeats(hooks: readonly KnownHook[]): KnownHook[] {
  const keyOf = ({ hook, obstacle }: KnownHook): string =>
    JSON.stringify([hook.command, hook.args, obstacle]);
  return [...new Map(hooks.map((each) => [keyOf(each), each])).values()];
}

function commonInput({ event, planning }: RunHooksRequest, scope: CallScope, cwd: string): object {
  const { sessionId, rootSessionId, policy } = scope;
  return {
    session_id: rootSessionId ?? sessionId,
    ...(rootSessionId && { agent_id: sessionId }),
    cwd,
    permission_mode: planning ? 'plan' : PERMISSION_MODES[policy.mode],
    hook_event_name: hookEventName(event),
  };
}

function eventInput(request: RunHooksRequest, toolInput: Record<string, unknown>): object {
  const { event, cause, text, call, result } = request;
  switch (event) {
    case HookEvent.SESSION_START:
      return { source: cause, model: request.model };
    case HookEvent.USER_PROMPT_SUBMIT:
      return { prompt: text };
    case HookEvent.PRE_TOOL_USE:
    case HookEvent.POST_TOOL_USE: {
      const { id, name } = required(call, 'the call');
      return {
        tool_name: hookNamesOf(name)[0],
        tool_input: toolInput,
        tool_use_id: id,
        ...(result && {
          tool_response: claudeResponse(name, toolInput, result),
          duration_ms: result.durationMs,
        }),
      };
    }
    case HookEvent.PRE_COMPACT:
      return { trigger: cause, custom_instructions: text };
    case HookEvent.STOP:
      return { stop_hook_active: request.wasSentBack, last_assistant_message: text };
    case HookEvent.NOTIFICATION:
      return { notification_type: cause, title: 'Coppice', message: text };
    case HookEvent.UNSPECIFIED:
      return {};
  }
}

/** The recorder only saves blobs, and heeds the signal. */
function recordingIo(blobs: Uint8Array[], signal: AbortSignal): CallIo {
  return {
    signal,
    onOutput: () => undefined,
    ask: () => Promise.reject(new Error('A hook can ask nobody.')),
    recordChanges: () => Promise.resolve(),
    async saveBlob(chunks) {
      const pieces: Uint8Array[] = [];
      for await (const chunk of chunks) pieces.push(chunk);
      return keepBlob(blobs, Buffer.concat(pieces));
    },
  };
}
