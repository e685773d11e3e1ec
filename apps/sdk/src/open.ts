import { GatewayLink } from '@coppice/client';
import { ensureGateway, findGateway, type GatewayEndpoint, hostGateway } from '@coppice/client/launch';
import { checkProfileName, findHome } from '@coppice/profile/home';
import { DEFAULT_PROFILE } from '@coppice/protocol';
import { invalid } from './arguments';
import { createCoppice } from './coppice';
import type * as Surface from './surface';

export const connect: typeof Surface.connect = async (options = {}) => {
  const { env: environment = process.env, patienceMs } = options;
  const profile = checkProfileName(options.profile ?? DEFAULT_PROFILE);
  const env = {
    ...environment,
    // A home that is named outranks a gateway that the environment happens to name.
    ...(options.home !== undefined && { COPPICE_HOME: folder(options.home), COPPICE_GATEWAY: undefined }),
    ...(options.gateway !== undefined && { COPPICE_GATEWAY: options.gateway }),
    ...(options.token !== undefined && { COPPICE_TOKEN: options.token }),
  };
  const home = findHome(env);
  const ensure = (): Promise<GatewayEndpoint> => ensureGateway({ home, env });
  const found = await ensure();
  const withToken = (endpoint: GatewayEndpoint): GatewayEndpoint => ({
    ...endpoint,
    token: options.token?.trim() ?? endpoint.token,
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
  const home = findHome({ COPPICE_HOME: folder(options?.home) });
  const { env: environment = process.env } = options;
  const profile = checkProfileName(options.profile ?? DEFAULT_PROFILE);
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
