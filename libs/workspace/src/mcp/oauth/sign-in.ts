// The authorization code flow of the MCP specification, in the SDK's steps.
import { type Environment, type McpLogin, readLogins } from '@coppice/profile';
import { type McpSignInAnswer, type McpSignInStart } from '@coppice/protocol';
import { proxiedFetch } from '@coppice/runtime/proxied-fetch';
import { oneLine } from '@coppice/thread';
import { Masker } from '@coppice/tools';
import {
  type AuthorizationServerMetadata,
  checkResourceAllowed,
  computeScopeUnion,
  discoverOAuthServerInfo,
  exchangeAuthorization,
  extractWWWAuthenticateParams,
  type FetchLike,
  type OAuthClientInformationMixed,
  registerClient,
  selectClientAuthMethod,
  startAuthorization,
} from '@modelcontextprotocol/client';
import {
  describeWithCause,
  type EndpointTarget,
  givenSecrets,
  loginUrl,
  type SignInSettings,
} from '../launch';
import { tokenFields } from './grant';
import { checkAddress, issuerFetch } from './issuer-fetch';

const PROBE_TIMEOUT_MS = 20_000;
const SHOWN_CHARACTERS = 500;

export interface StartedSignIn {
  readonly pageUrl: string;
  finish(answer: McpSignInAnswer): Promise<Pick<McpLogin, 'scopes' | 'grant'>>;
}

export async function startSignIn(
  target: EndpointTarget,
  settings: SignInSettings,
  start: McpSignInStart,
  env: Environment,
): Promise<StartedSignIn> {
  const secrets = givenSecrets({ target }, 'failure');
  const explain = (error: unknown): never => {
    const reason = oneLine(new Masker(secrets).mask(describeWithCause(error)), SHOWN_CHARACTERS);
    throw new Error(`The sign-in failed, and nothing was saved. ${reason}`.toWellFormed());
  };
  if (settings.clientSecret) secrets.push({ name: 'mcp-client-secret', value: settings.clientSecret });
  const started = await begin(target, settings, start, env).catch(explain);
  return { pageUrl: started.pageUrl, finish: (answer) => started.finish(answer).catch(explain) };
}

async function begin(
  target: EndpointTarget,
  settings: SignInSettings,
  { redirectUri, state }: McpSignInStart,
  env: Environment,
): Promise<StartedSignIn> {
  const url = loginUrl(target);
  checkAddress(url, url);
  const fetchFn = issuerFetch(url, (address, init) => proxiedFetch(String(address), env)(address, init));
  const { resourceMetadataUrl, scope: demanded } = await challengeOf(target);
  const found = await discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn });
  const metadata = checkIssuer(found.authorizationServerMetadata, url);
  // The query may hold a key, so the issuer doesn't get it.
  const resource = found.resourceMetadata?.resource ?? Object.assign(new URL(url), { search: '' }).href;
  // Otherwise one server could have us fetch it a token for another.
  if (!checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw new Error(`The server asks for a token for another server, ${resource}.`);

  const earlier = (await readLogins(settings.dir)).mcp.find((login) => login.url === url)?.scopes;
  const usual = demanded ?? found.resourceMetadata?.scopes_supported?.join(' ');
  const scopes = computeScopeUnion(settings.scopes ?? computeScopeUnion(usual, earlier));
  // Some issuers give no refresh token without it.
  const isOfflineOffered = scopes && metadata.scopes_supported?.includes('offline_access');
  const scope = isOfflineOffered ? computeScopeUnion(scopes, 'offline_access') : scopes;
  const client = await clientOf(settings, metadata, { redirectUri, scope, fetchFn });
  const common = { metadata, clientInformation: client, resource };
  const { authorizationUrl, codeVerifier } = await startAuthorization(metadata.issuer, {
    ...common,
    redirectUrl: redirectUri,
    scope,
    state,
  });

  async function finish({ code, iss }: McpSignInAnswer): ReturnType<StartedSignIn['finish']> {
    const answer = { authorizationCode: code, iss, codeVerifier, redirectUri };
    const tokens = await exchangeAuthorization(metadata.issuer, { ...common, ...answer, fetchFn });
    const { revocation_endpoint: revocation } = metadata as { revocation_endpoint?: unknown };
    const grant = {
      ...tokenFields(tokens),
      resource,
      issuer: metadata.issuer,
      tokenEndpoint: metadata.token_endpoint,
      revocationEndpoint: typeof revocation === 'string' && revocation !== '' ? revocation : undefined,
      clientId: client.client_id,
      clientSecret: client.client_secret || undefined,
      clientAuthMethod: selectClientAuthMethod(client, metadata.token_endpoint_auth_methods_supported ?? []),
    };
    return { scopes, grant };
  }
  return { pageUrl: authorizationUrl.href, finish };
}

/** What the server answers a request with no token. If it says nothing, the well-known addresses are tried. */
async function challengeOf({
  type,
  url,
  headers,
  fetch,
}: EndpointTarget): Promise<{ resourceMetadataUrl?: URL; scope?: string }> {
  const ping = { method: 'POST', body: JSON.stringify({ jsonrpc: '2.0', id: 0, method: 'ping' }) };
  const response = await fetch(url, {
    ...(type === 'http' && ping),
    headers: {
      ...headers,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
    },
    signal: AbortSignal.timeout(PROBE_TIMEOUT_MS),
  });
  await response.body?.cancel();
  return extractWWWAuthenticateParams(response);
}

function checkIssuer(
  metadata: AuthorizationServerMetadata | undefined,
  url: string,
): AuthorizationServerMetadata {
  if (!metadata)
    throw new Error('The server offers no OAuth sign-in. If it needs a token, put that in its `headers`.');
  if (!metadata.code_challenge_methods_supported?.includes('S256'))
    throw new Error(`${metadata.issuer} doesn't offer PKCE with S256, which MCP demands.`);
  for (const address of [metadata.authorization_endpoint, metadata.token_endpoint])
    checkAddress(address, url);
  return metadata;
}

/** Each sign-in registers anew, since its port is a new one and many issuers compare that too. */
async function clientOf(
  { clientId, clientSecret }: SignInSettings,
  metadata: AuthorizationServerMetadata,
  { redirectUri, ...options }: { redirectUri: string; scope: string | undefined; fetchFn: FetchLike },
): Promise<OAuthClientInformationMixed> {
  if (clientId) return { client_id: clientId, client_secret: clientSecret || undefined };
  if (!metadata.registration_endpoint)
    throw new Error(
      `${metadata.issuer} doesn't register clients. Register one there, and set the server's \`oauth.clientId\`.`,
    );
  const methods = metadata.token_endpoint_auth_methods_supported ?? ['none'];
  return registerClient(metadata.issuer, {
    ...options,
    metadata,
    clientMetadata: {
      client_name: 'Coppice',
      application_type: 'native',
      redirect_uris: [redirectUri],
      grant_types: ['authorization_code', 'refresh_token'],
      response_types: ['code'],
      token_endpoint_auth_method: ['none', 'client_secret_basic', 'client_secret_post'].find((each) =>
        methods.includes(each),
      ),
    },
  });
}
