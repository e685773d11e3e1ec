import type { McpServerConfig } from '@coppice/profile';
import { describeError, type McpEndpoint, type McpProgram } from '@coppice/protocol';
import { looksSecret, secretsOfVariable } from '@coppice/thread';
import type { KnownSecret } from '@coppice/tools';

/** How a session reaches one MCP server, with every variable filled in. */
export interface McpLaunch {
  readonly name: string;
  /** The same for as long as its entry is, whatever the variables are. */
  readonly id: string;
  readonly target: ProgramTarget | EndpointTarget;
  readonly timeoutSeconds: number;
  readonly startupTimeoutSeconds: number;
  /** By the server's own name for the tool. */
  offers(toolName: string): boolean;
}

export interface ProgramTarget extends McpProgram {
  readonly type: 'stdio';
  readonly cwd: string;
  /** What `env` is added to: the services' secrets are already gone from it. */
  readonly inheritedEnv: Readonly<Record<string, string | undefined>>;
}

export interface EndpointTarget extends McpEndpoint {
  readonly type: 'http' | 'sse';
  readonly fetch: typeof globalThis.fetch;
  /** Unset if `headers` has a token. */
  readonly signIn: SignInSettings | undefined;
}

export interface SignInSettings extends NonNullable<McpServerConfig['oauth']> {
  /** The profile's folder, which has logins.yml. */
  readonly dir: string;
  /** What a user runs to sign in. */
  readonly command: string;
}

/** The server has refused a request for want of a sign-in, and so hasn't carried it out. */
export class SignInNeeded extends Error {}

/** What tokens are bound to. */
export function loginUrl({ url }: EndpointTarget): string {
  return Object.assign(new URL(url), { hash: '' }).href;
}

/**
 * What a server was given, to be masked in what it says. For `output`, only the values that look like secrets: a result
 * must be able to name its region. For a `failure`, all.
 */
export function givenSecrets(
  { target }: Pick<McpLaunch, 'target'>,
  where: 'output' | 'failure',
): KnownSecret[] {
  const given =
    target.type === 'stdio'
      ? Object.entries(target.env)
      : [...Object.entries(target.headers), ...new URL(target.url).searchParams];
  return given.flatMap(([name, value]) => [
    ...secretsOfVariable(name, value),
    // Without a scheme such as `Bearer`.
    ...(where === 'failure' || looksSecret(name)
      ? [{ name, value: value.replace(/^\w+ (?=\S+$)/, '') }]
      : []),
  ]);
}

/** A failed fetch says only "fetch failed", and has its reason as its cause. */
export function describeWithCause(error: unknown): string {
  const cause = error instanceof Error && error.cause ? `: ${describeError(error.cause)}` : '';
  return describeError(error) + cause;
}
