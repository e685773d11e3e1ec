import {
  createSession,
  findSession,
  GatewayLink,
  listSessions,
  sessionDirectory,
  startAttempts,
  waitForSessions,
} from '@coppice/client';
import { ensureGateway, findGateway, type GatewayEndpoint, hostGateway } from '@coppice/client/launch';
import { checkProfileName, findHome } from '@coppice/profile/home';
import { DEFAULT_PROFILE, NewSession, required } from '@coppice/protocol';
import { flagOf, invalid, limitOf, refuseUnknown, settingsChange, worktreeOf } from './arguments';
import { Connection } from './connection';
import { createHandle } from './session';
import type * as Surface from './surface';
import type { Coppice } from './surface';

export const connect: typeof Surface.connect = async (options = {}) => {
  const { env: environment = process.env, home: homeDir, profile = DEFAULT_PROFILE, ...rest } = options;
  const { gateway, token, patienceMs, ...unknown } = rest;
  refuseUnknown(unknown);
  checkProfileName(profile);
  // It would mean this machine's.
  if (gateway?.trim() === '') throw invalid('`gateway` is empty.');
  if (gateway && !token && !environment['COPPICE_TOKEN'] && !environment['COPPICE_TOKEN_FILE'])
    throw invalid('`gateway` needs a `token`, or COPPICE_TOKEN.');
  const env = {
    ...environment,
    // A home that is named outranks a gateway that the environment happens to name.
    ...(homeDir !== undefined && { COPPICE_HOME: folder(homeDir), COPPICE_GATEWAY: undefined }),
    ...(gateway !== undefined && { COPPICE_GATEWAY: gateway }),
    ...(token !== undefined && { COPPICE_TOKEN: token }),
  };
  const home = findHome(env);
  const ensure = (): Promise<GatewayEndpoint> => ensureGateway({ home, env, profile });
  const found = await ensure();
  const withToken = (endpoint: GatewayEndpoint): GatewayEndpoint => ({
    ...endpoint,
    token: token?.trim() ?? endpoint.token,
  });
  // A stack's sessions are in its own database, so an embedded gateway can't stand in for it.
  const findAgain = async (): Promise<GatewayEndpoint | undefined> =>
    found.local || findGateway(home) ? withToken(await ensure()) : undefined;
  const link = new GatewayLink(withToken(found), { findAgain, environment, patienceMs });
  try {
    // A wrong address or token fails at once: patience is for a gateway that was there.
    await link.client.profiles.listProfiles({ limit: 1 });
  } catch (error) {
    link.close();
    throw error;
  }
  return createCoppice(link, profile);
};

export const embed: typeof Surface.embed = async (options) => {
  const {
    env: environment = process.env,
    home: homeDir,
    profile = DEFAULT_PROFILE,
    ...unknown
  } = { ...options };
  const home = findHome({ COPPICE_HOME: folder(homeDir) });
  refuseUnknown(unknown);
  checkProfileName(profile);
  const gateway = await hostGateway(home, environment);
  const findAgain = async (): Promise<undefined> => void gateway.checkRunning();
  return createCoppice(new GatewayLink(gateway.endpoint, { findAgain, environment }), profile, () =>
    gateway.stop(),
  );
};

/** An empty path would mean the user's own home. */
function folder(home: unknown): string {
  if (typeof home === 'string' && home !== '') return home;
  throw invalid("`home` must be a folder's path.");
}

function createCoppice(link: GatewayLink, profile: string, stop?: () => Promise<void>): Coppice {
  const connection = new Connection(link, profile);
  return {
    async createSession({ id, cwd = '.', title, role, worktree, ...settings } = {}) {
      const wanted = NewSession.create({
        profile,
        cwd: await sessionDirectory(cwd),
        title,
        role,
        worktree: worktreeOf(worktree),
        settings: settingsChange(settings),
      });
      return createHandle(connection, await createSession(connection.link, wanted, id));
    },

    async openSession(idPrefix) {
      // It would match a profile's only session.
      if (!idPrefix) throw invalid("The session's id is empty.");
      return createHandle(connection, await findSession(connection.link, idPrefix, profile));
    },

    async *listSessions({ cwd, archived } = {}) {
      yield* listSessions(connection.link, { profile, archived, cwd: cwd && (await sessionDirectory(cwd)) });
    },

    async startAttempts(text, options) {
      const {
        id,
        count,
        models = [],
        check,
        branch,
        from,
        cwd,
        maxSteps,
        maxCostUsd,
        unattended,
        ...settings
      } = { ...options };
      if (typeof text !== 'string') throw invalid("A message's text must be a string.");
      if (count !== undefined && !(count > 0 && count === count >>> 0))
        throw invalid('`count` must be a whole number above 0.');
      if (!(models instanceof Array)) throw invalid('`models` must be a list of names.');
      if (from && cwd) throw invalid('Attempts take `from` or `cwd`, not both.');
      const started = await startAttempts(connection.link, {
        ...{ count, check, branch, models: [...models], message: { text, attachments: [] } },
        ...(id && { submissionId: id }),
        start: from
          ? { $case: 'sourceId', sourceId: from.id }
          : {
              $case: 'newSession',
              newSession: NewSession.create({ profile, cwd: await sessionDirectory(cwd ?? '.') }),
            },
        settings: settingsChange(settings),
        maxSteps: limitOf('maxSteps', maxSteps),
        maxCostUsd: limitOf('maxCostUsd', maxCostUsd),
        unattended: flagOf('unattended', unattended),
      });
      return started.map(({ session }) => createHandle(connection, required(session, 'the session')));
    },

    waitForSessions: (handles, options) =>
      connection.wait(options?.signal, async (signal) => {
        const sessions = await Promise.all(handles.map(({ id }) => connection.session(id).read()));
        return waitForSessions(connection.link, sessions, { signal });
      }),

    async close() {
      connection.close();
      await stop?.();
    },
  };
}
