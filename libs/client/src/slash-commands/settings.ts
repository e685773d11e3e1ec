// The slash commands that choose a session's model, effort, tools and approval mode.
import {
  ApprovalMode,
  CoppiceError,
  EFFORTS,
  enumName,
  enumNames,
  enumValue,
  hasProblem,
  type ModelChoice,
  ProblemCode,
  splitEffort,
} from '@coppice/protocol';
import {
  chosenTools,
  modelText,
  parseToolChoice,
  TOOL_CHOICE_ADVICE,
  type ToolChoice,
  toolsText,
} from '@coppice/thread';
import { findModels, isFullModelName, modelNamed, NO_MODEL_MATCHES } from '../models';
import { listProfileTools } from '../profiles';
import { type ClientWith, type CommandIo, invalid, storedSession } from './client';

const MAX_NAMED_MATCHES = 10;

/** Takes a model's name as it is, even if the catalogue lacks it. Other words are searched for, in `ui.model` if the client has it. */
export async function model(client: ClientWith<'model'>, typed: string): Promise<void> {
  const { link, target, ui } = client;
  if (typed === '') return client.say(`This session uses ${modelText(target.selection)}.`);
  const { model: words } = splitEffort(typed);
  const found = await findModels(link, { profile: target.profile, words });
  if (modelNamed(found, words) || isFullModelName(words)) {
    try {
      return await switchToModel(client, typed, found);
    } catch (error) {
      // What stands before the slash is no provider, as in `meta-llama/llama`, so these are words to search for.
      if (found.length === 0 || !hasProblem(error, ProblemCode.MODEL_UNKNOWN)) throw error;
    }
  }
  if (ui.model) return ui.model(typed);
  if (found.length === 0) throw invalid(NO_MODEL_MATCHES);
  const names = found.slice(0, MAX_NAMED_MATCHES).map(({ name }) => name);
  await client.say(
    `Name one of these with /model: ${names.join(', ')}${found.length > names.length ? ', …' : '.'}`,
  );
}

/** `found` is what a search for the name gave, if the caller has made one. */
export async function switchToModel(
  client: CommandIo,
  name: string,
  found?: readonly ModelChoice[],
): Promise<void> {
  const { link, target } = client;
  const { model, effort } = splitEffort(name);
  const listed = modelNamed(
    found ?? (await findModels(link, { profile: target.profile, words: model })),
    model,
  );
  if (listed && !listed.ready) throw new CoppiceError(ProblemCode.MODEL_AUTH, listed.problem);
  // Only a stored session's model is checked, and a mistake shouldn't wait for the first prompt.
  if (!listed) await target.ensureStored({ model });
  await target.configure({ model: listed?.name ?? model, ...(effort && { effort }) });
  await client.say(`This session uses ${name}.`);
}

export const EFFORT_NAMES: readonly string[] = ['default', ...EFFORTS];

export async function effort(client: CommandIo, typed: string): Promise<void> {
  const name = typed.toLowerCase() || client.target.selection?.effort || 'default';
  if (!EFFORT_NAMES.includes(name)) throw invalid(`The effort is one of: ${EFFORT_NAMES.join(', ')}.`);
  if (typed) await client.target.configure({ effort: name === 'default' ? '' : name });
  await client.say(`The effort is ${name === 'default' ? "the model's default" : name}.`);
}

export async function tools(client: CommandIo, typed: string): Promise<void> {
  const { link, target } = client;
  if (typed === '') return client.say(`This session's tools: ${toolsText(target.selection?.tools)}.`);
  const toolChoice = parseToolChoice(typed);
  if (!toolChoice) throw invalid(TOOL_CHOICE_ADVICE);
  // A mistake shouldn't wait for the first prompt, which is when a new session's settings are checked.
  if (!target.session) await listProfileTools(link, target.profile, toolChoice);
  await switchToTools(client, toolChoice);
}

export async function switchToTools(client: CommandIo, toolChoice: ToolChoice): Promise<void> {
  await client.target.configure({ toolChoice });
  await client.say(`This session's tools: ${toolsText(chosenTools(toolChoice))}.`);
}

export const APPROVAL_NOTES: Readonly<Record<string, string>> = {
  ask: 'Edits and commands ask.',
  'ask-command': 'Commands ask, and so do paths outside the directory.',
  sandbox: 'Commands run in a sandbox. Leaving it asks, and so does each new domain.',
  auto: 'Nothing asks.',
};

export async function approval(client: CommandIo, typed: string): Promise<void> {
  const approvalMode = typed
    ? enumValue(ApprovalMode, typed.toLowerCase())
    : storedSession(client.target).approvalMode;
  if (!approvalMode) throw invalid(`The approval mode is one of: ${enumNames(ApprovalMode).join(', ')}.`);
  if (typed) await client.target.configure({ approvalMode });
  await client.say(approvalText(approvalMode));
}

export function approvalText(mode: ApprovalMode): string {
  const name = enumName(ApprovalMode, mode);
  return `This session's approval mode is ${name}. ${APPROVAL_NOTES[name]}`;
}
