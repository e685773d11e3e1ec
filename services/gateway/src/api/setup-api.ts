import { directoryCommands, mcpCheck, mcpPrompt, mcpSignIn, mcpStates } from '@coppice/bus';
import { checkMayChangeSetting, expandCommand, MAX_MCP_STARTUP_SECONDS } from '@coppice/profile';
import {
  type CommandsQuery,
  type FindCommandsResponse,
  isLoopbackAddress,
  isMcpName,
  type ListMcpServersRequest,
  type McpSignInStep,
  type Problem,
  required,
  type Session,
  type SetupQuery,
  SetupServiceDefinition,
} from '@coppice/protocol';
import { parseSlashCommand, personalHost } from '@coppice/thread';
import { permittedProfile, requireOwner } from '../auth/authorize';
import type { Call } from '../gateway';
import { askAnyRunner, listTools, measureContext } from '../sessions/ask-runners';
import { hostUse, useHost } from '../sessions/hosts';
import { readSession } from '../sessions/prepare';
import { checkBytes, checkText, invalid, requireField } from '../validation';
import { publicApi } from './bind-public';

const COMMANDS_TIMEOUT_MS = 10_000;
/** A server has its time once to connect, and once to list what it offers. */
const SERVER_TIMEOUT_MS = (2 * MAX_MCP_STARTUP_SECONDS + 30) * 1000;
/** So that a page fits in one message on the bus. */
const MAX_PAGE_COMMANDS = 200;
/** For the same reason. */
const MAX_PROMPT_ARGUMENT_BYTES = 256 * 1024;
const MAX_NAME_BYTES = 1024;
const MAX_STEP_BYTES = 16 * 1024;
const MIN_STATE_LENGTH = 16;

interface SetupScope extends Omit<ListMcpServersRequest, 'sessionId'> {
  readonly session: Session | undefined;
}

export const setupApi = publicApi(SetupServiceDefinition, {
  listTools,
  measureContext,

  async listCommands(call, request) {
    const { cursor } = request;
    checkBytes('The cursor', cursor, MAX_NAME_BYTES);
    const limit = Math.min(request.limit || MAX_PAGE_COMMANDS, MAX_PAGE_COMMANDS);
    const scope = await checkSetupScope(call, request);
    const { commands, nextCursor } = await askForCommands(call, scope, { name: '', limit, cursor });
    return { commands, nextCursor };
  },

  async expandCommand(call, request) {
    const scope = await checkSetupScope(call, request);
    const { text } = request;
    checkText(text);
    const slash = parseSlashCommand(text);
    if (!slash) return { text, command: undefined };
    const { commands, body } = await askForCommands(call, scope, { name: slash.name, limit: 1, cursor: '' });
    const [command] = commands;
    if (command) return { text: expandCommand(command, body, slash.typed), command };
    if (!isMcpName(slash.name)) return { text, command: undefined };
    checkBytes("The text after an MCP prompt's name", slash.typed, MAX_PROMPT_ARGUMENT_BYTES);
    const { prompt } = await askRunner(call, scope, 'the MCP servers', (setup) =>
      call.bus.ask(mcpPrompt, { ...slash, setup }, SERVER_TIMEOUT_MS),
    );
    return prompt?.command ? prompt : { text, command: undefined };
  },

  getGitHead(call, { profile, host, cwd }) {
    permittedProfile(call.caller, profile);
    requireField('cwd', cwd);
    return useHost(call, personalHost(host)).readGitHead({ cwd }, { signal: call.signal });
  },

  readMcpFile(call, { cwd }) {
    requireOwner(call.caller, 'read a .mcp.json');
    requireField('cwd', cwd);
    return useHost(call, '').findMcpFile({ cwd }, { signal: call.signal });
  },

  async checkMcpServers(call, request) {
    const scope = await checkSetupScope(call, { ...request, sessionId: '' });
    const { check } = await askRunner(call, scope, 'the MCP servers', (setup) =>
      call.bus.ask(mcpCheck, setup, SERVER_TIMEOUT_MS),
    );
    return required(check, 'the check');
  },

  async listMcpServers(call, request) {
    const { list } = await askRunner(call, await checkSetupScope(call, request), 'the MCP servers', (setup) =>
      call.bus.ask(mcpStates, setup, COMMANDS_TIMEOUT_MS),
    );
    return required(list, 'the list');
  },

  async changeMcpSignIn(call, request) {
    const { name, step } = request;
    const scope = await checkSetupScope(call, request);
    // Everyone who works there then acts under that account. A personal host checks for itself.
    if (!scope.host) checkMayChangeSetting(call.caller, ['mcpServers']);
    requireField('name', name);
    checkBytes('The name', name, MAX_NAME_BYTES);
    checkStep(step);
    const { result } = await askRunner(call, scope, 'the MCP servers', (setup) =>
      call.bus.ask(mcpSignIn, { setup, name, step }, SERVER_TIMEOUT_MS),
    );
    return required(result, 'the result');
  },
});

async function checkSetupScope(call: Call, request: ListMcpServersRequest): Promise<SetupScope> {
  const { cwd, environment, sessionId } = request;
  const [profile, host] = [permittedProfile(call.caller, request.profile), personalHost(request.host)];
  const session = sessionId ? await readSession(call, sessionId) : undefined;
  requireField('cwd', cwd);
  // A session that has just moved to another host has no servers on the one that a client still names.
  const isThere = session?.profile === profile && session.host === host;
  return { profile, host, cwd, environment, session: isThere ? session : undefined };
}

function checkStep(step: McpSignInStep | undefined): void {
  if (!step?.kind) throw invalid('step is required.');
  checkBytes('The step', JSON.stringify(step), MAX_STEP_BYTES);
  if (step.kind.$case !== 'start') return;
  const { redirectUri, state } = step.kind.start;
  const url = URL.parse(redirectUri);
  if (url?.protocol !== 'http:' || !isLoopbackAddress(url.hostname))
    throw invalid('redirectUri must be an http URL on loopback.');
  if (state.length < MIN_STATE_LENGTH)
    throw invalid(`state must be a secret of ${MIN_STATE_LENGTH} characters or more.`);
}

function askRunner<Reply extends { problem: Problem | undefined }>(
  call: Call,
  { profile, host, cwd, environment, session }: SetupScope,
  subject: string,
  ask: (setup: SetupQuery) => Promise<Reply | undefined>,
): Promise<Reply> {
  const askWith = (environmentId: string): Promise<Reply | undefined> =>
    ask({ profile, cwd, environmentId, hostUse: hostUse(call, host), session });
  return askAnyRunner(call, environment, subject, askWith, session?.id);
}

async function askForCommands(
  call: Call,
  scope: SetupScope,
  wanted: Omit<CommandsQuery, 'setup'>,
): Promise<FindCommandsResponse> {
  const { found } = await askRunner(call, scope, 'the commands', (setup) =>
    call.bus.ask(directoryCommands, { ...wanted, setup }, COMMANDS_TIMEOUT_MS),
  );
  return required(found, 'the commands');
}
