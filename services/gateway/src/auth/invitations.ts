// An invitation's code has all that a machine needs to join: the address, the certificate to expect, and a secret.
import { randomBytes, X509Certificate } from 'node:crypto';
import { hostname, networkInterfaces } from 'node:os';
import {
  CoppiceError,
  type CreateInvitationRequest,
  type CreateInvitationResponse,
  INVITATION_PREFIX,
  InvitationCode,
  isLoopbackAddress,
  JoinServiceDefinition,
  ProblemCode,
  type Token,
} from '@coppice/protocol';
import { bearerToken, bind, type Binding, hashSecret } from '@coppice/runtime';
import type { CallContext } from 'nice-grpc';
import type { Call, Gateway, TcpListener } from '../gateway';
import { invalid, quote, SHA256 } from '../validation';

const SECRET_PREFIX = 'i_';
const DAY_SECONDS = 24 * 3600;
const MAX_LIFETIME_DAYS = 30;
const ADDRESS = /^(https:\/\/)?(\[[0-9a-f:.]+\]|[\w.-]{1,253})(?::(\d{1,5}))?\/?$/i;

export async function createInvitation(
  call: Call,
  token: Token,
  request: CreateInvitationRequest,
): Promise<CreateInvitationResponse> {
  const lifetimeSeconds = request.lifetimeSeconds || DAY_SECONDS;
  if (lifetimeSeconds > MAX_LIFETIME_DAYS * DAY_SECONDS)
    throw invalid(`An invitation can last up to ${MAX_LIFETIME_DAYS} days.`);
  const tcpListener = call.tcpListener();
  if (!tcpListener)
    throw new CoppiceError(ProblemCode.UNAVAILABLE, 'This gateway listens on no TCP port yet.');
  const { address, tls } = chooseAddress(tcpListener, request.address.trim());
  const pinned = tls ? findSelfSigned(tcpListener) : undefined;
  const secret = SECRET_PREFIX + randomBytes(24).toString('base64url');
  const { invitation } = await call.store.saveInvitation(
    { sha256: hashSecret(secret), token, lifetimeSeconds },
    call.asCaller,
  );
  const fingerprint = pinned?.fingerprint256 ?? '';
  const certificateSha256 = Buffer.from(fingerprint.replaceAll(':', ''), 'hex');
  const code = Buffer.from(InvitationCode.encode({ address, tls, certificateSha256, secret }).finish());
  return {
    invitation,
    code: INVITATION_PREFIX + code.toString('base64url'),
    address: tls ? `https://${address}` : address,
    fingerprint,
  };
}

function chooseAddress(tcpListener: TcpListener, named: string): Pick<InvitationCode, 'address' | 'tls'> {
  const [, , ownHost = '', ownPort] = ADDRESS.exec(tcpListener.address) ?? [];
  const [, scheme, host, port] = ADDRESS.exec(named || reachableName(ownHost)) ?? [];
  if (!host || Number(port ?? 1) < 1 || Number(port) > 65535)
    throw invalid(`${quote(named)} is no address. Write host, host:port or https://host:port.`);
  const address = `${host}:${port ?? (scheme ? 443 : ownPort)}`;
  const tls = scheme !== undefined || tcpListener.tls !== undefined;
  if (tls || isLoopbackAddress(address)) return { address, tls };
  throw new CoppiceError(
    ProblemCode.BAD_CONFIG,
    `The gateway has no TLS, so a token would cross the network to ${address} unencrypted. Run \`coppice config set gateway.tls auto\` on the server, and restart it.`,
  );
}

/** For a gateway that listens everywhere: the machine's first address on a network. */
function reachableName(host: string): string {
  if (host !== '0.0.0.0' && host !== '[::]') return host;
  const external = Object.values(networkInterfaces()).flatMap((each) => each ?? []);
  const found = external.find(({ internal, family }) => !internal && family === 'IPv4');
  return found?.address ?? hostname();
}

/** One that an authority has signed is renewed now and then, which would break a pin. */
function findSelfSigned({ tls }: TcpListener): X509Certificate | undefined {
  const certificate = tls && new X509Certificate(tls.cert);
  return certificate?.verify(certificate.publicKey) ? certificate : undefined;
}

/** Throws for an invitation that isn't known. */
export async function isInvited({ store }: Gateway, { metadata, signal }: CallContext): Promise<boolean> {
  const secret = bearerToken(metadata);
  if (!secret?.startsWith(SECRET_PREFIX)) return false;
  await store.useInvitation({ sha256: hashSecret(secret) }, { signal });
  return true;
}

export function joinBinding({ store }: Gateway): Binding {
  return bind(JoinServiceDefinition, {
    redeemInvitation({ tokenSha256 }, { metadata, signal }) {
      if (!SHA256.test(tokenSha256)) throw invalid('tokenSha256 must be 64 lowercase hex digits.');
      return store.useInvitation(
        { sha256: hashSecret(bearerToken(metadata) ?? ''), tokenSha256 },
        { signal },
      );
    },
  });
}
