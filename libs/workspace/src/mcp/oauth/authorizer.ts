import {
  type McpGrant,
  type McpLogin,
  type NamedSecret,
  readLogins,
  secretsOfMcpGrant,
  withLogins,
} from '@coppice/profile';
import {
  computeScopeUnion,
  extractWWWAuthenticateParams,
  type FetchLike,
  OAuthError,
} from '@modelcontextprotocol/client';
import {
  describeWithCause,
  type EndpointTarget,
  loginUrl,
  SignInNeeded,
  type SignInSettings,
} from '../launch';
import { refreshGrant } from './grant';

/** After these, the same refresh would never work. */
const FINAL_ERRORS: readonly string[] = ['invalid_grant', 'invalid_client', 'unauthorized_client'];
const KEPT_GRANTS = 4;

/** The server has refused the old token, and there is no new one for now. */
class RefreshFailed extends Error {}

/** The server is there, and hasn't carried the request out. */
export function isAboutToken(error: unknown): error is Error {
  return error instanceof SignInNeeded || error instanceof RefreshFailed;
}

/**
 * Puts the saved token on one connection's requests. It reads logins.yml for each, so a sign-in, a sign-out or another
 * process's refresh holds at once. The SDK's own provider refreshes with no lock, and would begin a sign-in by itself.
 */
export class Authorizer {
  /** What the latest request was refused with, if it was. */
  refusal: Error | undefined;
  #grants: McpGrant[] = [];
  readonly #url: string;
  readonly #target: EndpointTarget;
  readonly #settings: SignInSettings;

  constructor(target: EndpointTarget, settings: SignInSettings) {
    this.#url = loginUrl(target);
    this.#target = target;
    this.#settings = settings;
  }

  /** Those that it has lately used, which the file may no longer have. */
  get secrets(): NamedSecret[] {
    return this.#grants.flatMap(secretsOfMcpGrant);
  }

  readonly fetch: FetchLike = async (address, init) => {
    if (new URL(address).origin !== new URL(this.#url).origin) return this.#target.fetch(address, init);
    this.refusal = undefined;
    try {
      return await this.#send(address, init);
    } catch (error) {
      if (isAboutToken(error)) this.refusal = error;
      throw error;
    }
  };

  async #send(address: string | URL, init: RequestInit | undefined): Promise<Response> {
    const { dir, command } = this.#settings;
    const sendWith = (grant: McpGrant | undefined): Promise<Response> => {
      const headers = new Headers(init?.headers);
      if (grant) headers.set('authorization', `Bearer ${this.#remember(grant).accessToken}`);
      return this.#target.fetch(address, { ...init, headers: [...headers] });
    };
    const login = this.#find((await readLogins(dir)).mcp);
    let grant = login?.grant;
    // The process may be about to exit, and a refresh that is cut off loses the sign-in.
    if (init?.method === 'DELETE') return sendWith(grant);
    const saved = grant;
    // If this fails, the token may still be good.
    if (saved?.refreshToken && Date.now() >= (saved.refreshAtMs ?? Infinity))
      grant = await this.#replace(saved).catch(() => saved);

    let response = await sendWith(grant);
    // A server that answers 401 hasn't carried the request out, so it is safe to send again.
    if (response.status === 401 && grant) {
      await response.body?.cancel();
      grant = await this.#replace(grant);
      if (grant) response = await sendWith(grant);
    }
    const { error, scope } = extractWWWAuthenticateParams(response);
    const lacksScope = response.status === 403 && error === 'insufficient_scope';
    if (response.status !== 401 && !lacksScope) return response;
    await response.body?.cancel();
    if (lacksScope && login) await this.#wantScopes(scope);
    const reason = lacksScope
      ? `Its sign-in lacks ${scope ? `the scope ${scope}` : 'a scope'}`
      : grant
        ? 'It refused a fresh token'
        : login
          ? 'Its sign-in has ended'
          : 'It needs a sign-in';
    throw new SignInNeeded(`${reason}. Run \`${command}\`.`);
  }

  /**
   * Undefined if the sign-in has ended. An issuer may end a sign-in whose refresh token is used twice, so this holds
   * the file's lock, and whoever comes second takes what the first has saved. No stop cuts it off.
   */
  #replace(stale: McpGrant): Promise<McpGrant | undefined> {
    return withLogins(this.#settings.dir, async ({ mcp }, save) => {
      const login = this.#find(mcp);
      const saved = login?.grant;
      const isSame = saved?.accessToken === stale.accessToken && saved.refreshAtMs === stale.refreshAtMs;
      if (!isSame) return saved;
      const grant = await this.#refresh(this.#remember(saved));
      await save(
        'mcp',
        mcp.map((each) => (each === login ? { ...login, grant } : each)),
      );
      return grant;
    }).catch((error: unknown) => {
      throw new RefreshFailed(`Its token couldn't be refreshed: ${describeWithCause(error)}`);
    });
  }

  async #refresh(grant: McpGrant): Promise<McpGrant | undefined> {
    if (!grant.refreshToken) return undefined;
    try {
      return this.#remember(await refreshGrant(grant, grant.refreshToken, this.#url, this.#target.fetch));
    } catch (error) {
      if (error instanceof OAuthError && FINAL_ERRORS.includes(error.code)) return undefined;
      throw error;
    }
  }

  #wantScopes(wanted: string | undefined): Promise<void> {
    const widen = (login: McpLogin): McpLogin =>
      login.url === this.#url ? { ...login, scopes: computeScopeUnion(login.scopes, wanted) } : login;
    return withLogins(this.#settings.dir, ({ mcp }, save) => save('mcp', mcp.map(widen)));
  }

  #find(logins: readonly McpLogin[]): McpLogin | undefined {
    return logins.find(({ url }) => url === this.#url);
  }

  #remember(grant: McpGrant): McpGrant {
    const others = this.#grants.filter(({ accessToken }) => accessToken !== grant.accessToken);
    this.#grants = [grant, ...others].slice(0, KEPT_GRANTS);
    return grant;
  }
}
