// The questions that a gateway puts to any runner, since only runners have the keys and the sessions' environments.
import { accessFor, chooseModels } from '@coppice/execution';
import { checkModel, listModels } from '@coppice/models';
import { loadProfile } from '@coppice/profile';
import {
  CoppiceError,
  Equipment,
  hasProblem,
  isMcpName,
  type ModelCheckQuery,
  type ModelCheckReply,
  type ModelsQuery,
  type ModelsReply,
  type PreflightQuery,
  type PreflightReply,
  ProblemCode,
  type RequestFrame,
  type Session,
  type ToolSet,
} from '@coppice/protocol';
import { TOOL_KINDS } from '@coppice/thread';
import type { Answered, Runner, SharedRunner } from './runner';
import { checkPriced, modeInstructions, toolDefinitions } from './turn/request';

/** Well under the time that the gateway waits for the whole check. */
const DIRECTORY_CHECK_MS = 1500;

/** Finds what would fail a session's first step, so that it is refused before anything is stored. */
export async function checkSession(
  runner: Runner,
  { sessionId, profile, cwd, model, tools, needsPrices }: PreflightQuery,
): Promise<Answered<PreflightReply>> {
  if (cwd) await checkDirectory(runner, cwd);
  if (tools) checkTools(tools);
  if (model === undefined) return { model: '' };
  const { name, models } = await chooseModels(
    model,
    [],
    await accessFor(runner, { id: sessionId, profile, cwd }),
  );
  if (needsPrices && models[0]) checkPriced(models[0]);
  return { model: name };
}

function checkTools({ names }: ToolSet): void {
  const known = Object.keys(TOOL_KINDS);
  // Only a server that has started can say which tools it has.
  const unknown = names.find((name) => !known.includes(name) && !isMcpName(name));
  if (unknown === undefined) return;
  throw new CoppiceError(
    ProblemCode.INVALID_ARGUMENT,
    `There is no tool ${JSON.stringify(unknown)}. The tools are ${known.join(', ')}.`,
  );
}

/** Without the host the work is accepted. Its run then waits for the host, and says so. */
async function checkDirectory({ host }: Runner, path: string): Promise<void> {
  const signal = AbortSignal.timeout(DIRECTORY_CHECK_MS);
  await host.resolveDirectory({ path }, { signal }).catch((error: unknown) => {
    if (!signal.aborted && !hasProblem(error, ProblemCode.HOST_OFFLINE)) throw error;
  });
}

export async function offeredModels(
  runner: SharedRunner,
  { profile, environmentId, query }: ModelsQuery,
): Promise<Answered<ModelsReply>> {
  return {
    models: await listModels(await accessFor(runner, { id: environmentId, profile }), query),
  };
}

export async function answerModelCheck(
  runner: SharedRunner,
  { profile, environmentId, model, timeoutMs }: ModelCheckQuery,
): Promise<Answered<ModelCheckReply>> {
  const access = await accessFor(runner, { id: environmentId, profile });
  return { check: await checkModel(model, access, AbortSignal.timeout(timeoutMs)) };
}

/** For a prediction that is sent as a fork of the session, and so must begin as the session's own requests do. */
export async function requestFrameOf({ store, home }: SharedRunner, session: Session): Promise<RequestFrame> {
  // A session that is still to be made has no id.
  const stored = session.id ? await store.readInstructions({ sessionId: session.id }) : undefined;
  const equipment =
    stored?.equipment ??
    Equipment.create({ codemode: (await loadProfile(home, session.profile)).config.tools.codemode });
  const tools = toolDefinitions(session, equipment);
  return {
    modeInstructions: modeInstructions(session),
    tools: tools.map((tool) => ({ ...tool, parameters: JSON.stringify(tool.parameters) })),
  };
}
