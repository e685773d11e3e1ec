// The tools that work on the store and the profile, which the host doesn't have. The host has judged each call.
import { accessFor, type Execution } from '@coppice/execution';
import { appendMemory, projectMemoryName } from '@coppice/profile';
import {
  describeError,
  required,
  type SearchEntriesResponse,
  type ToolCall,
  ToolResult,
  ToolStatus,
} from '@coppice/protocol';
import { wholeTextOf } from '@coppice/thread';
import { clip, memoryFileOf, RECALL, REMEMBER } from '@coppice/tools';
import { projectScope, type Runner } from '../runner';
import { stayQuiet, useTasks, wakeAt } from './task-and-resident-tools';

// Small, since `recall` is used in sessions that have already filled the model's window.
const PAGE_CHARACTERS = 8000;
const NEIGHBOUR_CHARACTERS = 600;
const HITS_A_SEARCH = 10;

type RunnerTool = (runner: Runner, execution: Execution, call: ToolCall) => Promise<Partial<ToolResult>>;

const TOOLS: Readonly<Record<string, RunnerTool>> = {
  recall: (runner, execution, call) => recall(runner, execution, call.arguments),
  remember: async (runner, execution, call) => ({ text: await remember(runner, execution, call.arguments) }),
  tasks: useTasks,
  stay_quiet: stayQuiet,
  wake_at: wakeAt,
};

/** A failure is a result that the model reads. */
export async function runInRunner(runner: Runner, execution: Execution, call: ToolCall): Promise<ToolResult> {
  const startedAt = performance.now();
  const outcome = await required(TOOLS[call.name], call.name)(runner, execution, call).then(
    (given) => ({ status: ToolStatus.OK, ...given }),
    (error: unknown) =>
      execution.interruptions.isInterruption(error)
        ? Promise.reject(error as Error)
        : { status: ToolStatus.ERROR, text: describeError(error) },
  );
  return ToolResult.create({
    callId: call.id,
    ...outcome,
    durationMs: Math.round(performance.now() - startedAt),
  });
}

async function remember(
  runner: Runner,
  { session, equipment }: Execution,
  argumentsJson: string,
): Promise<string> {
  const { text, about } = REMEMBER.parse(argumentsJson);
  const name = memoryFileOf(about);
  const project = projectScope(runner, await accessFor(runner, session), session);
  // A session of 0.1.0 didn't store it.
  const projectRoot = async (): Promise<string> =>
    equipment.projectRoot || (await runner.host.readProject({ project })).projectRoot;
  const { path, added } = await (runner.isHostPersonal
    ? runner.host.appendMemory({ project, name, text })
    : appendMemory(runner.home, session.profile, name ?? projectMemoryName(await projectRoot()), text));
  return added ? `Saved in ${path}.` : `${path} says that already.`;
}

async function recall(
  runner: Runner,
  { session, interruptions }: Execution,
  argumentsJson: string,
): Promise<Partial<ToolResult>> {
  const { query, before, entry, offset } = RECALL.parse(argumentsJson);
  const [sessionId, options] = [session.id, { signal: interruptions.workSignal }];
  if (!entry) {
    const request = { sessionId, query, beforeId: before, onlyCompacted: true, limit: HITS_A_SEARCH };
    return { text: showHits(await runner.search.searchEntries(request, options)) };
  }
  const { entries } = await runner.store.readCompacted({ sessionId, entryId: entry }, options);
  const opened = entries.find(({ id }) => id === entry)?.body?.kind;
  const images = opened?.$case === 'toolResult' && offset === 0 ? opened.toolResult.images : [];
  const texts = entries
    .filter(({ id }) => id === entry || offset === 0)
    .map((each) => {
      const text = wholeTextOf(each);
      return `--- Entry ${each.id}\n${each.id === entry ? pageOf(text, offset) : clip(text, NEIGHBOUR_CHARACTERS)}`;
    });
  return { text: texts.join('\n\n'), images };
}

function showHits({ hits, nextCursor, indexing }: SearchEntriesResponse): string {
  return [
    ...hits.map(({ entryId, kind, snippet }) => `Entry ${entryId} (${kind}): ${snippet?.text ?? ''}`),
    hits.length === 0 &&
      '[Nothing that was summarized or pruned has all of these words. Try fewer, or others.]',
    nextCursor && `[These are the newest. For older ones, add before=${hits.at(-1)?.entryId}.]`,
    indexing && "[Some of the history isn't indexed yet, so a later search may find more.]",
  ]
    .filter(Boolean)
    .join('\n');
}

function pageOf(text: string, offset: number): string {
  if (offset > 0 && offset >= text.length) throw new Error(`The entry has only ${text.length} characters.`);
  const partsAPair = (text.codePointAt(offset + PAGE_CHARACTERS - 1) ?? 0) > 0xffff;
  const end = offset + PAGE_CHARACTERS + Number(partsAPair);
  const rest = end < text.length ? `\n[It has ${text.length} characters. Go on with offset=${end}.]` : '';
  return text.slice(offset, end).toWellFormed() + rest;
}
