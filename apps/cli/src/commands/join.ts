// Inviting a person to a server, joining it from a machine, and switching away from it.
import { connect } from '@coppice/client';
import { joinedEndpoint, namedEndpoint } from '@coppice/client/launch';
import { BackgroundHost, joinServer, stopBackgroundHost } from '@coppice/client/team';
import { changeHostPolicy } from '@coppice/profile';
import { type JoinedServer, readJoinedServer, saveJoinedServer } from '@coppice/profile/joined';
import {
  CoppiceError,
  describeError,
  hasProblem,
  isLoopbackAddress,
  ProblemCode,
  required,
} from '@coppice/protocol';
import { clockTime } from '@coppice/thread';
import type { Cli, Report } from '../cli';
import { UsageError } from '../failure';
import { openGateway } from '../gateway';
import { readShortText } from '../read-input';
import { canPrompt, promptLine } from '../screen/prompt';
import { type Line, styled } from '../screen/screen';
import { type TokenFlags, wantedToken } from './token';

const LEAVE_TIMEOUT_MS = 15_000;

interface InviteFlags extends TokenFlags {
  readonly expires?: number;
  readonly address?: string;
}

export async function invite(cli: Cli, [name = '']: string[], flags: InviteFlags): Promise<Report> {
  const link = await openGateway(cli);
  const wanted = wantedToken(name.toLowerCase(), flags);
  const token = { ...wanted, profiles: wanted.profiles.length > 0 ? wanted.profiles : [cli.profile] };
  // The way by which the owner has come is known to work.
  const { address: own, tls } = link.endpoint;
  const request = {
    token,
    lifetimeSeconds: flags.expires,
    address: flags.address ?? (tls && `https://${own}`),
  };
  const { code, address, fingerprint, invitation } = await link.call(({ tokens }) =>
    tokens.createInvitation(request),
  );
  const expiresAt = required(invitation?.expiresAt, "the invitation's end");
  const place = token.readOnly
    ? 'They can only read.'
    : `They can work on their own machine${token.barredFromServer ? ", and not on the server's own host" : " and on the server's"}.`;
  return {
    json: { person: token.name, code, address, fingerprint: fingerprint || null, expiresAt },
    lines: [`coppice join ${code}`],
    notes: [
      `Send that line to ${token.name}, privately. It works once, until ${clockTime(expiresAt)}, and leads to ${address}. ${place}`,
      ...loopbackNotes(address),
    ],
  };
}

function loopbackNotes(address: string): Line[] {
  if (!isLoopbackAddress(address.replace('https://', ''))) return [];
  const tls = address.startsWith('https://') ? '' : ' and gateway.tls to auto';
  const advice = `For others, set gateway.host to 0.0.0.0${tls}, and restart the gateway.`;
  return [styled('yellow', `Only this machine reaches that address. ${advice}`)];
}

export async function join(cli: Cli, [given]: string[], { name }: { name?: string }): Promise<Report> {
  const code = given === undefined || given === '-' ? await readCode(cli) : given;
  const server = await joinServer(code, { ...cli, hostName: name });
  const { address, person, hostName } = server;
  // Those were names on another server.
  await changeHostPolicy(cli.home, () => ({ people: [], folders: [] }));
  return {
    json: serverJson(server),
    lines: [
      `Joined ${address} as ${person}.`,
      hostName
        ? `Run \`coppice\` in a checkout: the session is on the server, and its commands run here, on ${hostName}.`
        : 'You can read and watch its sessions.',
    ],
    notes: [...(await claimHostName(cli, server)), ...overrideNotes(cli)],
  };
}

async function readCode({ stdin }: Cli): Promise<string> {
  if (canPrompt()) return (await promptLine('Invitation: ')) ?? '';
  return readShortText(stdin, 'an invitation');
}

/** The machine has joined whatever comes of this, so a failure is only a note. */
async function claimHostName(cli: Cli, server: JoinedServer): Promise<Line[]> {
  const trouble = server.hostName && (await new BackgroundHost(cli, server).serve().catch(describeError));
  return trouble
    ? [
        styled(
          'yellow',
          `This machine's host has no link. ${trouble}\nTo try again: coppice host start [--name NAME]`,
        ),
      ]
    : [];
}

export async function use(cli: Cli, [choice]: string[]): Promise<Report> {
  const wanted = choice?.toLowerCase();
  if (wanted !== undefined && wanted !== 'server' && wanted !== 'local')
    throw new UsageError('Write `coppice use server` or `coppice use local`.');
  let server = wanted === 'server' ? requireJoined(cli) : readJoinedServer(cli.home);
  if (server && wanted) saveJoinedServer(cli.home, (server = { ...server, isChosen: wanted === 'server' }));
  return {
    json: { using: server?.isChosen ? 'server' : 'local', server: server ? serverJson(server) : null },
    lines: [
      server?.isChosen
        ? `Commands use the server ${server.address}, as ${server.person}.`
        : "Commands use this machine's own sessions and settings.",
    ],
    notes: overrideNotes(cli),
  };
}

export async function leave(cli: Cli, _: string[], { force }: { force?: boolean }): Promise<Report> {
  const server = requireJoined(cli);
  const client = connect(joinedEndpoint(server));
  let notes: string[] = [];
  try {
    const { stoppedSchedules } = await client.team.revokeOwnToken(
      {},
      { signal: AbortSignal.timeout(LEAVE_TIMEOUT_MS) },
    );
    notes = stoppedSchedules.map((schedule) => `Stopped your schedule or resident ${schedule}.`);
  } catch (error) {
    const isRevoked = hasProblem(error, ProblemCode.UNAUTHENTICATED);
    if (!isRevoked && !force && !hasProblem(error, ProblemCode.FORBIDDEN))
      throw new CoppiceError(
        ProblemCode.UNAVAILABLE,
        `${describeError(error)}\nTo forget the server anyway, add --force.`,
      );
    if (!isRevoked) notes = ["This machine's token is deleted here. The server's owner can revoke it there."];
  } finally {
    client.close();
  }
  await stopBackgroundHost(cli.home);
  saveJoinedServer(cli.home, undefined);
  return {
    json: { left: server.address },
    lines: [`Left ${server.address}. Your sessions stay there, and your files here.`],
    notes,
  };
}

export function requireJoined({ home }: Cli): JoinedServer {
  const server = readJoinedServer(home);
  if (server) return server;
  throw new CoppiceError(
    ProblemCode.NOT_FOUND,
    "This machine hasn't joined a server. `coppice join CODE` does that.",
  );
}

function overrideNotes({ env }: Cli): string[] {
  return namedEndpoint(env) ? ['COPPICE_GATEWAY is set, and wins for as long as it is.'] : [];
}

function serverJson({ address, tls, person, profile, hostName }: JoinedServer): object {
  return { address, tls, person, profile, host: hostName || null };
}
