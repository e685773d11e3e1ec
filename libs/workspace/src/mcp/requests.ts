// The host's answers about MCP servers, apart from the calls of their tools.
import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { readLogins } from '@coppice/profile';
import {
  type ActOnMcpSignInRequest,
  type ChangeMcpSignInResponse,
  CoppiceError,
  describeError,
  type DescribeMcpServersRequest,
  type DescribeMcpServersResponse,
  type GetMcpPromptRequest,
  GetMcpPromptResponse,
  type McpScope,
  McpServerCheck,
  McpServerState,
  ProblemCode,
  type ProjectScope,
  required,
  type SurveyMcpServersResponse,
} from '@coppice/protocol';
import { Masker, mcpServerPrefix, nameMcpTool } from '@coppice/tools';
import type { Project } from '../project/environment';
import { type Offer, readOffer, saveOffer } from './catalog';
import type { McpConnections } from './connections';
import { type KnownServer, type KnownServers, knownServers, launchNamed } from './known-servers';
import { loginUrl, type McpLaunch } from './launch';
import { commandOf, parseArguments, promptsOf, promptText } from './prompts';
import { McpSignIns } from './sign-ins';
import { failedSurvey, type ServerSurvey, surveyServers } from './survey';

type OpenProject = (scope: ProjectScope | undefined) => Promise<Project>;

export class McpRequests {
  readonly #connections: McpConnections;
  readonly #signIns: McpSignIns;
  readonly #open: OpenProject;

  constructor(connections: McpConnections, open: OpenProject) {
    this.#connections = connections;
    this.#signIns = new McpSignIns(connections);
    this.#open = open;
  }

  async survey(scope: McpScope, signal: AbortSignal): Promise<SurveyMcpServersResponse> {
    const project = await this.#open(scope.project);
    const known = await knownServers(project, required(scope.sources, 'the sources'));
    const launches: McpLaunch[] = [];
    const surveys: ServerSurvey[] = [];
    for (const [name] of byName(known)) {
      try {
        launches.push(launchNamed(known, name));
      } catch (error) {
        surveys.push(failedSurvey(name, describeError(error)));
      }
    }
    return this.#asSession(scope.sessionId, async (sessionId) => {
      await this.#connections.stopSession(sessionId);
      surveys.push(...(await surveyServers(this.#connections, sessionId, launches, signal)));
      surveys.sort((a, b) => (a.server < b.server ? -1 : 1));
      const servers: McpServerCheck[] = [];
      for (const { server: name, offer, problem } of surveys) {
        const server = required(known.servers.get(name), 'the server');
        if (offer) await saveOffer(project, server.id, offer);
        const check = await this.#check(sessionId, name, server, offer);
        const isFailed = problem !== '' && check.state !== McpServerState.NEEDS_SIGN_IN;
        servers.push({ ...check, problem, state: isFailed ? McpServerState.FAILED : check.state });
      }
      const warnings = [...known.warnings, ...surveys.flatMap((survey) => survey.warnings)];
      return {
        surveys,
        warnings,
        check: scope.sessionId ? undefined : { servers, warnings, unusedServers: known.unused },
      };
    });
  }

  async describe({ scope }: DescribeMcpServersRequest): Promise<DescribeMcpServersResponse> {
    const { project, known, sessionId } = await this.#findServers(scope);
    const described = await Promise.all(
      byName(known).map(async ([name, server]) => {
        const offer = await readOffer(project, server.id);
        return { check: await this.#check(sessionId, name, server, offer), prompts: offer?.prompts ?? [] };
      }),
    );
    return {
      list: {
        servers: described.map(({ check }) => check),
        warnings: known.warnings,
        unusedServers: known.unused,
      },
      prompts: described.flatMap(({ prompts }) => prompts.map(commandOf)),
    };
  }

  /** The server is asked for its prompts afresh, so this works for one that has never run, or has a new prompt. */
  async getPrompt(
    { scope, name, typed }: GetMcpPromptRequest,
    signal: AbortSignal,
  ): Promise<GetMcpPromptResponse> {
    const { project, known, sessionId: given } = await this.#findServers(scope);
    const wanted = name.toLowerCase();
    const prefixOf = (server: string): string =>
      mcpServerPrefix(nameMcpTool(server, '', new Set())).toLowerCase();
    const [server] = byName(known).find(([each]) => wanted.startsWith(`${prefixOf(each)}__`)) ?? [];
    if (server === undefined) return GetMcpPromptResponse.create();
    return this.#asSession(given, (sessionId) => {
      const use = { sessionId, launch: launchNamed(known, server), purpose: 'listing' } as const;
      return this.#connections.use(use, signal, async (connection) => {
        const masker = async (): Promise<Masker> =>
          new Masker([...(await project.secrets()), ...connection.secrets('output')]);
        const prompts = promptsOf(server, await connection.listPrompts(signal), await masker());
        const prompt = prompts.find((each) => each.name === wanted);
        if (!prompt) {
          const message = `The MCP server ${server} has no prompt /${name}. \`coppice mcp list\` shows those that it has.`;
          throw new CoppiceError(ProblemCode.INVALID_ARGUMENT, message);
        }
        const { values, rest } = parseArguments(prompt, typed);
        const result = await connection.getPrompt(prompt.remoteName, values, signal);
        const text = promptText(prompt, result, await masker());
        return { command: commandOf(prompt), text: rest ? `${text}\n\n${rest}` : text };
      });
    }).catch(explain);
  }

  async actOnSignIn({ scope, name, step }: ActOnMcpSignInRequest): Promise<ChangeMcpSignInResponse> {
    const { project, known } = await this.#findServers(scope);
    return this.#signIns.act(project, known, name, required(step, 'the step')).catch(explain);
  }

  /** A worktree whose folder is gone isn't checked out just for this. */
  async #findServers(
    scope: McpScope | undefined,
  ): Promise<{ project: Project; known: KnownServers; sessionId: string }> {
    const { project: given, sources, sessionId } = required(scope, 'the scope');
    const isGone = given?.worktree && !existsSync(given.cwd);
    const project = await this.#open(isGone ? { ...given, cwd: given.project, worktree: undefined } : given);
    return { project, known: await knownServers(project, required(sources, 'the sources')), sessionId };
  }

  /** With no session to keep them for, the servers are stopped again. */
  async #asSession<Result>(sessionId: string, work: (sessionId: string) => Promise<Result>): Promise<Result> {
    if (sessionId) return work(sessionId);
    const standIn = randomUUID();
    try {
      return await work(standIn);
    } finally {
      await this.#connections.stopSession(standIn);
    }
  }

  async #check(
    sessionId: string,
    name: string,
    server: KnownServer,
    offer: Offer | undefined,
  ): Promise<McpServerCheck> {
    const status = (isSignedOut?: boolean): Partial<McpServerCheck> | undefined =>
      this.#connections.statusOf(sessionId, { name, id: server.id }, isSignedOut);
    const prompts = offer?.prompts.map((prompt) => prompt.name) ?? [];
    const check = McpServerCheck.create({
      ...offer,
      prompts,
      name,
      path: server.path,
      state: McpServerState.NOT_STARTED,
    });
    try {
      const { target } = server.launch();
      if (target.type === 'stdio' || !target.signIn) return { ...check, ...status() };
      const { dir, command, callbackPort = 0 } = target.signIn;
      const login = (await readLogins(dir)).mcp.find(({ url }) => url === loginUrl(target));
      const ended = {
        state: McpServerState.NEEDS_SIGN_IN,
        problem: `Its sign-in has ended. Run \`${command}\`.`,
      };
      const isSignedOut = login !== undefined && !login.grant;
      return { ...check, callbackPort, ...(isSignedOut && ended), ...status(isSignedOut) };
    } catch (error) {
      return { ...check, state: McpServerState.FAILED, problem: describeError(error), ...status() };
    }
  }
}

function byName({ servers }: KnownServers): [string, KnownServer][] {
  return [...servers].sort(([a], [b]) => (a < b ? -1 : 1));
}

/** A server's failure is for the user to read, and is no fault of ours. */
function explain(error: unknown): never {
  throw error instanceof CoppiceError
    ? error
    : new CoppiceError(ProblemCode.BAD_CONFIG, describeError(error));
}
