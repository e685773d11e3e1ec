import { existsSync } from 'node:fs';
import { findSession, GatewayLink, type LinkOptions, SessionHandle } from '@coppice/client';
import {
  chosenServer,
  findGateway,
  type GatewayEndpoint,
  namedToken,
  stayingLocal,
  usesRemoteGateway,
} from '@coppice/client/launch';
import { CoppiceError, hasProblem, ProblemCode, type Session } from '@coppice/protocol';
import type { Cli } from './cli';
import { ensureGatewayFor } from './ensure-gateway';
import { UsageError } from './failure';
import { styled } from './screen/screen';

export interface OpenOptions {
  /** False for a command that only watches: it shouldn't restart a gateway that was stopped on purpose. */
  readonly startsAgain?: boolean | (() => boolean);
  /** For a caller that takes the screen over. This machine's host may have something to say at any time. */
  readonly onProgress?: (message: string) => void;
  /** For a caller that deals with outages in its own way. */
  readonly link?: LinkOptions;
}

/** Finds the gateway, starting the embedded one if need be. */
export async function openGateway(cli: Cli, options: OpenOptions = {}): Promise<GatewayLink> {
  return linkTo(cli, await ensureGatewayFor(cli, options.onProgress), options);
}

export async function linkTo(
  cli: Cli,
  endpoint: GatewayEndpoint,
  options: OpenOptions = {},
): Promise<GatewayLink> {
  const { startsAgain = true } = options;
  const { home, env, screen } = cli;
  const say = (text: string): void => screen.note(styled('dim', text));
  const isRemote = usesRemoteGateway(cli);
  // A stack's sessions are in its own database, so an embedded gateway can't stand in for it.
  const mayStart = (): boolean =>
    endpoint.local && (typeof startsAgain === 'boolean' ? startsAgain : startsAgain());
  const link = new GatewayLink(endpoint, {
    findAgain: async () =>
      mayStart() || (!isRemote && findGateway(home))
        ? ensureGatewayFor({ ...cli, env: stayingLocal(env) }, options.onProgress)
        : undefined,
    environment: env,
    // With no cause, the gateway itself has said what it is missing.
    onLost: ({ cause, message }) => say(`${cause ? 'Lost the gateway.' : message} Trying again…`),
    onBack: () => say('The gateway is back.'),
    ...options.link,
  });
  cli.ended.addEventListener('abort', () => link.close());
  if (isRemote || namedToken(env)) await checkAccess(cli, link);
  return link;
}

/** A wrong address or token should fail at once. Only a gateway that has answered before is waited for. */
async function checkAccess({ home, env }: Cli, link: GatewayLink): Promise<void> {
  try {
    await link.client.profiles.listProfiles({ limit: 1 });
  } catch (error) {
    if (!hasProblem(error, ProblemCode.UNAVAILABLE, ProblemCode.UNAUTHENTICATED)) throw error;
    const joinedAdvice =
      error.code === ProblemCode.UNAVAILABLE
        ? 'To work on this machine meanwhile, add --local, or run `coppice use local`.'
        : 'Run `coppice leave`, and ask for a new invitation.';
    const advice = chosenServer(home, env)
      ? joinedAdvice
      : (certificateAdvice(error.message) ??
        'Check COPPICE_GATEWAY (with https:// for TLS) and COPPICE_TOKEN, or unset both to work on this machine.');
    throw new CoppiceError(error.code, `${error.message}\n${advice}`, { cause: error });
  }
}

/** How OpenSSL says that no known authority has signed a certificate. */
const UNKNOWN_AUTHORITY = /self.signed certificate|unable to (verify the first|get local issuer) certificate/;

/** The cure for a failure to reach COPPICE_GATEWAY, if its certificate is the cause. */
export function certificateAdvice(failure: string): string | undefined {
  if (!UNKNOWN_AUTHORITY.test(failure)) return undefined;
  return "Set COPPICE_CA_FILE to a copy of the gateway's certificate, or of the authority's that signed it.";
}

/** Finds a session of the selected profile by its id, the start of that, or its transcript's path. */
export async function findSessionByArgument(
  cli: Cli,
  link: GatewayLink,
  id: string,
  { inAnyProfile = false } = {},
): Promise<Session> {
  if (isPath(id)) {
    const { sessionOfPath } = await import('./import-transcript');
    id = (await sessionOfPath(cli, link, id, inAnyProfile)).id;
  }
  const idPrefix = id.trim();
  // An unset shell variable must not match a profile's only session.
  if (idPrefix === '') throw new UsageError('The session id is empty. `coppice session list` has the ids.');
  return findSession(link, idPrefix, inAnyProfile ? '' : cli.profile);
}

/** A file that happens to be named like an id doesn't hide the session. */
function isPath(id: string): boolean {
  return /\/|\.jsonl(\.\w+)?$/i.test(id) || (/[^0-9a-f-]/i.test(id) && existsSync(id));
}

export async function openSession(
  cli: Cli,
  id: string | undefined,
  options?: OpenOptions,
): Promise<{ link: GatewayLink; session: Session; handle: SessionHandle }> {
  const link = await openGateway(cli, options);
  const session = await findSessionByArgument(cli, link, id ?? '');
  return { link, session, handle: new SessionHandle(link, session.id) };
}
