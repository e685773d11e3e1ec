// What makes a host personal. Each request is refused unless the owner allows its people, its folder and its approval
// mode, and then gets this machine's home, settings and variables in place of the server's.
import { peopleOf } from '@coppice/bus';
import {
  callSettings,
  type Home,
  type HostPolicy,
  loadProfile,
  ownHookSources,
  ownMcpSources,
  placedRules,
  type ProfileSettings,
  readAllMemory,
} from '@coppice/profile';
import {
  CoppiceError,
  DEFAULT_PROFILE,
  type Host,
  type McpScope,
  type McpSources,
  type PlacedRule,
  type PrepareCallsRequest,
  ProblemCode,
  type ProjectScope,
  required,
  type WorkspaceServiceDefinition,
} from '@coppice/protocol';
import { type Environment, environmentMessage, type FoundEnvironment } from '@coppice/runtime';
import { checkModeAllowed, checkServed } from '@coppice/thread';
import { isWithin } from '@coppice/tools';
import type { CallContext, ServiceImplementation } from 'nice-grpc';
import { locate } from '../files/place';

export type HostMethods = ServiceImplementation<WorkspaceServiceDefinition>;

/** Those on whose behalf a request is made. */
type People = readonly string[];

export interface HostOwner {
  readonly hostName: string;
  /** Known from the first link on. */
  readonly person: string;
  /** Its default profile has the settings, rules, skills, memory and MCP servers of all sessions here. */
  readonly home: Home;
  /** Read for each request, so a change holds at once. */
  readPolicy(): Promise<HostPolicy>;
  environmentOf(sessionId: string, directory: string): Promise<FoundEnvironment>;
  /** The variables of a client on this machine that has just looked at that folder. See ServeRequest.is_visit. */
  findVisit(folder: string): Environment | undefined;
}

const PLAIN_ENVIRONMENT =
  "Its host has no terminal's variables for this session, so commands run with a plain login environment. A prompt " +
  "from a terminal on that machine gives it that terminal's variables.";

/** Every method is listed, so that a new one doesn't compile until it is decided who may call it. */
export function guardMethods(inner: HostMethods, owner: HostOwner, worktreesFolder: string): HostMethods {
  const guard = new Guard(owner, worktreesFolder);
  type Method<Request, Response> = (request: Request, context: CallContext) => Promise<Response>;
  const admitting =
    <Request, Response>(
      method: Method<Request, Response>,
      admit: (request: Request, people: People) => Promise<Partial<Request> | void>,
    ): Method<Request, Response> =>
    async (request, context) => {
      const people = peopleOf(context);
      await guard.checkPeople(people);
      return method({ ...request, ...(await admit(request, people)) }, context);
    };
  const inProject = async ({
    project,
  }: {
    project: ProjectScope | undefined;
  }): Promise<{ project: ProjectScope }> => ({
    project: await guard.ownScope(project),
  });
  const withDenyRules = async (request: {
    project: ProjectScope | undefined;
    deny: PlacedRule[];
  }): Promise<typeof request> => ({
    ...(await inProject(request)),
    deny: [...request.deny, ...placedRules((await guard.profile()).approvalRules.deny)],
  });
  const inMcpScope = async (
    { scope }: { scope: McpScope | undefined },
    people: People,
  ): Promise<{ scope: McpScope }> => ({
    scope: await guard.ownMcpScope(required(scope, 'the scope'), people),
  });
  const inDirectory = ({ cwd }: { cwd: string }): Promise<void> => guard.checkDirectory(cwd);

  const readProject: HostMethods['readProject'] = async (request, context) => {
    const project = await inner.readProject({ ...request, profileInstructions: undefined }, context);
    const own = await readAllMemory(owner.home, DEFAULT_PROFILE, project.projectRoot ?? '');
    return { ...project, memory: own.memory, warnings: [...own.warnings, ...(project.warnings ?? [])] };
  };
  const prepareCalls: HostMethods['prepareCalls'] = async (request, context) => ({
    ...(await inner.prepareCalls(request, context)),
    warnings: await guard.warningsFor(required(request.project, 'the project')),
  });
  const openWorktree: HostMethods['openWorktree'] = async (request, context) => ({
    ...(await inner.openWorktree(request, context)),
    setup: (await guard.profile()).config.worktree.setup,
  });

  return {
    // These start nothing and read no file of the user's, so the services' upkeep and any reader may call them.
    getHostStatus: async (request, context) => ({
      ...(await inner.getHostStatus(request, context)),
      // A mistake in host.yml is reported by whatever needs it, and doesn't make the host look offline.
      folders: (await owner.readPolicy().catch(() => undefined))?.folders ?? [],
    }),
    checkSandbox: inner.checkSandbox,
    releaseCalls: inner.releaseCalls,
    stopRunWork: inner.stopRunWork,
    listRunJobs: inner.listRunJobs,
    listSessionJobs: inner.listSessionJobs,
    waitForJobChanges: inner.waitForJobChanges,
    endSessionWork: inner.endSessionWork,
    maskTexts: async (request, context) =>
      inner.maskTexts({ ...request, ...(await inProject(request)) }, context),
    commitWorktree: async (request, context) =>
      inner.commitWorktree({ ...request, ...(await inProject(request)) }, context),
    // A ticket comes only from a call that was admitted. An answer lets that call do more.
    async runCall(request, context) {
      if (request.answered) await guard.checkPeople(peopleOf(context));
      return inner.runCall(request, context);
    },

    stopSessionJobs: admitting(inner.stopSessionJobs, async () => undefined),
    resolveDirectory: admitting(inner.resolveDirectory, ({ path }) => guard.checkDirectory(path)),
    readGitHead: admitting(inner.readGitHead, async ({ cwd }, people) => {
      if (!guard.findVisit(cwd, people)) await guard.checkDirectory(cwd);
    }),
    countCommits: admitting(inner.countCommits, inDirectory),
    readRecordedFile: admitting(inner.readRecordedFile, inDirectory),
    replaceRecordedFile: admitting(inner.replaceRecordedFile, inDirectory),
    readProject: admitting(readProject, withDenyRules),
    findCommands: admitting(inner.findCommands, async ({ project }, people) => ({
      project: await guard.visitedOrOwnScope(project, people),
    })),
    diffRecordedFile: admitting(inner.diffRecordedFile, inProject),
    appendMemory: admitting(inner.appendMemory, inProject),
    openWorktree: admitting(openWorktree, inProject),
    actOnWorktree: admitting(inner.actOnWorktree, inProject),
    dropReceivedWork: admitting(inner.dropReceivedWork, inProject),
    startWorktrees: admitting(inner.startWorktrees, withDenyRules),
    packWork: admitting(inner.packWork, withDenyRules),
    receiveWork: admitting(inner.receiveWork, withDenyRules),
    surveyMcpServers: admitting(inner.surveyMcpServers, (request, people) =>
      guard.ownMcpScope(request, people),
    ),
    describeMcpServers: admitting(inner.describeMcpServers, inMcpScope),
    getMcpPrompt: admitting(inner.getMcpPrompt, inMcpScope),
    findHooks: admitting(inner.findHooks, async (request) => ({
      ...(await inProject(request)),
      sources: await ownHookSources(owner.home, await guard.profile()),
    })),
    runHooks: admitting(inner.runHooks, async ({ scope: given }) => {
      const scope = required(given, 'the scope');
      checkModeAllowed(await guard.host(), scope.approvalMode);
      return {
        scope: await guard.ownCallScope(scope),
        sources: await ownHookSources(owner.home, await guard.profile()),
      };
    }),
    findChanges: admitting(inner.findChanges, async ({ scope }) => ({
      scope: await guard.ownCallScope(required(scope, 'the scope')),
    })),
    prepareCalls: admitting(prepareCalls, async (request) => {
      checkModeAllowed(await guard.host(), request.approvalMode);
      return guard.ownCallScope(request);
    }),

    // A rule holds for the owner's sessions too.
    async saveApprovalRules(request, context) {
      if (!guard.isOwnerAlone(peopleOf(context)))
        throw forbidden(`Only ${owner.person} can save a rule on the host ${owner.hostName}.`);
      return inner.saveApprovalRules({ ...request, ...(await inProject(request)) }, context);
    },
    async actOnMcpSignIn(request, context) {
      if (!guard.isOwnerAlone(peopleOf(context)))
        throw forbidden(
          `Only ${owner.person} can sign the host ${owner.hostName} in to an MCP server, or out.`,
        );
      return inner.actOnMcpSignIn({ ...request, ...(await inMcpScope(request, peopleOf(context))) }, context);
    },
    findMcpFile: () =>
      Promise.reject(forbidden("A personal host's .mcp.json is trusted on its own machine.")),
    collectWorktrees: () => Promise.reject(forbidden('A personal host clears its own worktrees away.')),
  };
}

class Guard {
  readonly #owner: HostOwner;
  readonly #worktreesFolder: string;

  constructor(owner: HostOwner, worktreesFolder: string) {
    this.#owner = owner;
    this.#worktreesFolder = worktreesFolder;
  }

  profile(): Promise<ProfileSettings> {
    return loadProfile(this.#owner.home, DEFAULT_PROFILE);
  }

  async host(): Promise<Pick<Host, 'name' | 'owner' | 'terms'>> {
    const { people, approval: loosestApprovalMode } = await this.#owner.readPolicy();
    return { name: this.#owner.hostName, owner: this.#owner.person, terms: { people, loosestApprovalMode } };
  }

  isOwnerAlone(people: People): boolean {
    return people.join() === this.#owner.person;
  }

  findVisit(folder: string, people: People): Environment | undefined {
    return this.isOwnerAlone(people) ? this.#owner.findVisit(folder) : undefined;
  }

  async checkPeople(people: People): Promise<void> {
    const host = await this.host();
    for (const person of people.length > 0 ? people : ['']) checkServed(host, person);
  }

  /** For a request that doesn't say whether its directory is a worktree. */
  async checkDirectory(path: string): Promise<void> {
    if (!(await isBelow([this.#worktreesFolder], path))) await this.#checkFolder(path);
  }

  async ownScope(given: ProjectScope | undefined): Promise<ProjectScope> {
    const scope = required(given, 'the project');
    await this.#checkFolder(scope.project || scope.cwd);
    if (scope.project) await this.checkDirectory(scope.cwd);
    return this.#withOwnSettings(scope, (await this.#environmentOf(scope)).env);
  }

  /** For a question that a client asks before its first prompt, when the folder may not be served yet. */
  async visitedOrOwnScope(given: ProjectScope | undefined, people: People): Promise<ProjectScope> {
    const scope = required(given, 'the project');
    const env = scope.project ? undefined : this.findVisit(scope.cwd, people);
    return env ? this.#withOwnSettings(scope, env) : this.ownScope(scope);
  }

  async #withOwnSettings(scope: ProjectScope, env: Environment): Promise<ProjectScope> {
    const { config } = await this.profile();
    const ownKeys = Object.values(config.providers).flatMap(({ apiKeyEnv }) => apiKeyEnv ?? []);
    return {
      ...scope,
      home: this.#owner.home,
      profile: DEFAULT_PROFILE,
      environment: environmentMessage(env),
      keyVariables: [...scope.keyVariables, ...ownKeys].filter(
        (name) => !config.tools.passEnv.includes(name),
      ),
    };
  }

  /** The request's allow rules are the session's, from answers. The server's deny rules hold beside the owner's. */
  async ownCallScope(request: PrepareCallsRequest): Promise<PrepareCallsRequest> {
    const project = await this.ownScope(request.project);
    const { allow, deny, ...settings } = callSettings(await this.profile());
    return {
      ...request,
      ...settings,
      project,
      allow: [...allow, ...request.allow],
      deny: [...deny, ...request.deny],
      mcpSources: request.mcpSources && (await this.ownMcpSources(request.mcpSources)),
    };
  }

  async ownMcpScope({ project, sources, sessionId }: McpScope, people: People): Promise<McpScope> {
    return {
      project: await (sessionId ? this.ownScope(project) : this.visitedOrOwnScope(project, people)),
      sources: await this.ownMcpSources(required(sources, 'the sources')),
      sessionId,
    };
  }

  async ownMcpSources(given: McpSources): Promise<McpSources> {
    if (given.clientServers.length > 0) await this.checkPeople([given.clientServersBy]);
    return { ...given, ...(await ownMcpSources(this.#owner.home, await this.profile())) };
  }

  async warningsFor(scope: ProjectScope): Promise<string[]> {
    return (await this.#environmentOf(scope)).isPlain ? [PLAIN_ENVIRONMENT] : [];
  }

  #environmentOf({ sessionId, project, cwd }: ProjectScope): Promise<FoundEnvironment> {
    return this.#owner.environmentOf(sessionId, project || cwd);
  }

  async #checkFolder(path: string): Promise<void> {
    if (await isBelow((await this.#owner.readPolicy()).folders, path)) return;
    const { hostName, person } = this.#owner;
    throw forbidden(
      `The host ${hostName} doesn't serve ${path}. Only ${person} can add a folder, on that machine.`,
    );
  }
}

/** After symlinks. It needn't exist. */
async function isBelow(folders: readonly string[], path: string): Promise<boolean> {
  const realOf = async (each: string): Promise<string | undefined> =>
    (await locate(each, { cwd: '/', home: undefined }).catch(() => undefined))?.real;
  const [real, ...realFolders] = await Promise.all([path, ...folders].map(realOf));
  return real !== undefined && realFolders.some((folder) => folder !== undefined && isWithin(folder, real));
}

function forbidden(message: string): CoppiceError {
  return new CoppiceError(ProblemCode.FORBIDDEN, message);
}
