// What a gateway asks about a directory's commands and MCP servers. A runner adds the profile and the environment, and
// asks the host.
import { type Access, accessFor } from '@coppice/execution';
import {
  type Command,
  type CommandsQuery,
  type CommandsReply,
  hasProblem,
  type McpCheckReply,
  type McpPromptQuery,
  type McpPromptReply,
  type McpScope,
  type McpServerCheck,
  type McpSignInQuery,
  type McpSignInReply,
  type McpStatesReply,
  type McpTool,
  ProblemCode,
  required,
  type SetupQuery,
} from '@coppice/protocol';
import { type Answered, mcpSources, projectScope, type Runner } from './runner';

export async function answerCommands(
  runner: Runner,
  { setup, ...wanted }: CommandsQuery,
): Promise<Answered<CommandsReply>> {
  const query = required(setup, 'the set-up');
  const project = projectScope(runner, await accessOf(runner, query), { cwd: query.cwd });
  const [found, prompts] = await Promise.all([
    runner.host.findCommands({ ...wanted, project }),
    wanted.name ? [] : mcpPrompts(runner, query),
  ]);
  const taken = new Set(found.commands.map(({ name }) => name));
  const all = [...found.commands, ...prompts.filter(({ name }) => name > wanted.cursor && !taken.has(name))];
  const commands = all.sort((a, b) => (a.name < b.name ? -1 : 1)).slice(0, wanted.limit);
  const hasMore = found.nextCursor !== '' || all.length > commands.length;
  const nextCursor = hasMore ? (commands.at(-1)?.name ?? '') : '';
  return { found: { ...found, commands, nextCursor } };
}

export async function answerMcpCheck(runner: Runner, query: SetupQuery): Promise<Answered<McpCheckReply>> {
  const { check } = await runner.host.surveyMcpServers(await mcpScope(runner, query));
  return { check };
}

export async function answerMcpStates(runner: Runner, query: SetupQuery): Promise<Answered<McpStatesReply>> {
  const [described, stored] = await Promise.all([
    runner.host.describeMcpServers({ scope: await mcpScope(runner, query) }),
    query.session && runner.store.readInstructions({ sessionId: query.session.id }),
  ]);
  const tools = stored?.equipment?.mcpTools;
  const list = required(described.list, 'the list');
  const servers = list.servers.map((server) => (tools ? withSessionTools(server, tools) : server));
  return { list: { ...list, servers } };
}

export async function answerMcpPrompt(
  runner: Runner,
  { setup, ...wanted }: McpPromptQuery,
): Promise<Answered<McpPromptReply>> {
  const scope = await mcpScope(runner, required(setup, 'the set-up'));
  return { prompt: await runner.host.getMcpPrompt({ ...wanted, scope }) };
}

export async function answerMcpSignIn(
  runner: Runner,
  { setup, ...wanted }: McpSignInQuery,
): Promise<Answered<McpSignInReply>> {
  const scope = await mcpScope(runner, required(setup, 'the set-up'));
  return runner.host.actOnMcpSignIn({ ...wanted, scope });
}

/** Prompt files are listed even if the session's own directory is gone, or its client's servers are refused. */
async function mcpPrompts(runner: Runner, query: SetupQuery): Promise<Command[]> {
  try {
    return (await runner.host.describeMcpServers({ scope: await mcpScope(runner, query) })).prompts;
  } catch (error) {
    if (!hasProblem(error, ProblemCode.DIRECTORY_MISSING, ProblemCode.FORBIDDEN)) throw error;
    return [];
  }
}

/** A session keeps the tools that it began with, whatever the server has offered since. */
function withSessionTools(server: McpServerCheck, all: readonly McpTool[]): McpServerCheck {
  const tools = all.filter((tool) => tool.server === server.name).map(({ name }) => name);
  const mayHaveTools = server.resourceCount === undefined || server.tools.length > 0;
  return { ...server, tools, needsReload: tools.length === 0 && mayHaveTools };
}

function accessOf(runner: Runner, { profile, cwd, environmentId }: SetupQuery): Promise<Access> {
  return accessFor(runner, { id: environmentId, profile, cwd });
}

async function mcpScope(runner: Runner, query: SetupQuery): Promise<McpScope> {
  const { session, cwd } = query;
  const [access, given] = await Promise.all([
    accessOf(runner, query),
    session && runner.store.readMcpServers({ sessionId: session.spawn?.rootId ?? session.id }),
  ]);
  return {
    project: projectScope(runner, access, session ?? { cwd }),
    sources: await mcpSources(runner, access, given),
    sessionId: session?.id ?? '',
  };
}
