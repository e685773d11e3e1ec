import { VERSION } from '@coppice/protocol';
import { type KnownSecret, Masker } from '@coppice/tools';
import {
  type CallToolResult,
  Client,
  type GetPromptResult,
  ProtocolError,
  type ReadResourceResult,
  type RequestOptions,
  SdkError,
  SdkErrorCode,
  SdkHttpError,
  SSEClientTransport,
  SseError,
  StreamableHTTPClientTransport,
  type Tool,
  type Transport,
  UnsupportedProtocolVersionError,
  type VersionNegotiationMode,
} from '@modelcontextprotocol/client';
import { within } from '../process/within';
import type { CallIo } from '../toolbox-contract';
import { describeWithCause, givenSecrets, type McpLaunch, SignInNeeded } from './launch';
import {
  type Extras,
  type ListedPrompt,
  listExtras,
  listPrompts,
  listResources,
  listTools,
  type ResourcePage,
  type ToolList,
} from './listing';
import { Authorizer, isAboutToken } from './oauth/authorizer';
import { ProgramTransport } from './program-transport';

/**
 * The limit for a call, however much progress it reports. The shorter limits aren't left to the SDK, which counts
 * time in which this process was frozen.
 */
const LONGEST_WAIT = { timeout: 3_600_000 };
const END_SESSION_MS = 1000;
const SHOWN_CHARACTERS = 1000;
const MAY_HAVE_RUN = '\nThe call may have taken effect.';

type RequestIo = Pick<CallIo, 'signal' | 'onOutput'>;

/** One conversation with one server. */
export class McpConnection {
  #client = newClient('legacy');
  #transport: Transport;
  #closing: Promise<void> | undefined;
  #isPinging = false;
  readonly #launch: McpLaunch;
  readonly #authorizer: Authorizer | undefined;

  constructor(launch: McpLaunch) {
    this.#launch = launch;
    const { target } = launch;
    if (target.type !== 'stdio' && target.signIn) this.#authorizer = new Authorizer(target, target.signIn);
    this.#transport = transportOf(launch, this.#authorizer);
  }

  get isOpen(): boolean {
    return !this.#closing && !this.#program?.ending;
  }

  get hasSentToken(): boolean {
    return (this.#authorizer?.secrets.length ?? 0) > 0;
  }

  /** What the server wants a model to know. */
  get instructions(): string {
    return this.#client.getInstructions() ?? '';
  }

  /** See `givenSecrets`. A token may be refreshed during a request, so ask after it. */
  secrets(where: 'output' | 'failure'): KnownSecret[] {
    return [...givenSecrets(this.#launch, where), ...(this.#authorizer?.secrets ?? [])];
  }

  /** For one that is no longer open. */
  ending(): string {
    return this.#failure('has ended', new Error('The connection was lost'), 0).message;
  }

  async open(signal: AbortSignal): Promise<void> {
    await this.#startUp(signal, (options) => this.#connect(options));
    this.#client.onclose = () => void this.close();
    if (!this.#program) this.#client.onerror = (error) => void (isAboutToken(error) || this.#closeIfGone());
  }

  listTools(signal: AbortSignal): Promise<ToolList> {
    return this.#startUp(signal, (options) => listTools(this.#client, options));
  }

  async listExtras(signal: AbortSignal): Promise<Extras> {
    const extras = await listExtras(this.#client, { ...LONGEST_WAIT, signal });
    signal.throwIfAborted();
    return extras;
  }

  call({ name, inputSchema }: Tool, args: object, io: RequestIo): Promise<CallToolResult> {
    // The input's schema says which arguments go into headers too. Given the output's, the SDK would throw away the
    // result of a call that has run if it strays from that.
    const toolDefinition = { name, inputSchema };
    return this.#request(io, MAY_HAVE_RUN, (options) =>
      this.#client.callTool({ name, arguments: { ...args } }, { ...options, toolDefinition }),
    );
  }

  listPrompts(signal: AbortSignal): Promise<ListedPrompt[]> {
    return this.#request({ signal, onOutput: () => undefined }, '', (options) =>
      listPrompts(this.#client, options),
    );
  }

  listResources(cursor: string | undefined, io: RequestIo): Promise<ResourcePage> {
    return this.#request(io, '', (options) => listResources(this.#client, cursor, options));
  }

  readResource(uri: string, io: RequestIo): Promise<ReadResourceResult> {
    // Not the SDK's `readResource`, whose cache wouldn't show what a tool has just changed.
    return this.#request(io, '', (options) =>
      this.#client.request({ method: 'resources/read', params: { uri } }, options),
    );
  }

  getPrompt(name: string, args: Record<string, string>, signal: AbortSignal): Promise<GetPromptResult> {
    return this.#request({ signal, onOutput: () => undefined }, '', (options) =>
      this.#client.getPrompt({ name, arguments: args }, options),
    );
  }

  close(): Promise<void> {
    return (this.#closing ??= Promise.resolve().then(() => this.#end()));
  }

  get #program(): ProgramTransport | undefined {
    return this.#transport instanceof ProgramTransport ? this.#transport : undefined;
  }

  /** `doubt` is said if the request may have reached the server. */
  async #request<Result>(
    io: RequestIo,
    doubt: string,
    send: (options: RequestOptions) => Promise<Result>,
  ): Promise<Result> {
    const { timeoutSeconds } = this.#launch;
    const late = new AbortController();
    let onProgress = (): void => undefined;
    try {
      const answer = send({
        signal: AbortSignal.any([io.signal, late.signal]),
        ...LONGEST_WAIT,
        onprogress: ({ progress, total, message }) => {
          onProgress();
          io.onOutput(`${message ?? `${progress} of ${total ?? '?'}`}\n`);
        },
      });
      for (;;) {
        const progress = new Promise<'progress'>((resolve) => (onProgress = () => resolve('progress')));
        const next = await inTime(timeoutSeconds, Promise.race([answer, progress]));
        if (next !== 'progress') return next;
      }
    } catch (error) {
      if (io.signal.aborted) throw error;
      if (error instanceof ProtocolError || isAboutToken(error))
        throw this.#failure('refused the call', error, timeoutSeconds);
      if (isInvalidResult(error)) throw this.#failure('answered wrongly', error, timeoutSeconds, doubt);
      late.abort();
      await this.close();
      const advice = `${doubt} The next call begins afresh with the server.`;
      throw this.#failure('failed', error, timeoutSeconds, advice);
    }
  }

  /**
   * Revision 2026-07-28 has no `initialize`, so a server that refuses it is asked for its revisions instead. That
   * question doesn't come first, because some older servers exit or stay silent when they get it.
   */
  async #connect(options: { timeout: number }): Promise<void> {
    try {
      await this.#client.connect(this.#transport, options);
    } catch (refusal) {
      if (!isRefusal(refusal)) throw refusal;
      await this.#transport.close();
      if (this.#closing) throw refusal;
      [this.#client, this.#transport] = [newClient('auto'), transportOf(this.#launch, this.#authorizer)];
      await this.#client.connect(this.#transport, options).catch((error: unknown) => {
        throw isAboutRevision(error) || isAboutRevision(refusal) ? error : refusal;
      });
    }
  }

  async #startUp<Result>(
    signal: AbortSignal,
    step: (options: { timeout: number }) => Promise<Result>,
  ): Promise<Result> {
    const seconds = this.#launch.startupTimeoutSeconds;
    let giveUp = (): void => undefined;
    const givenUp = new Promise<never>((_, reject) => {
      giveUp = () => reject(outOfTime());
    });
    signal.addEventListener('abort', giveUp);
    try {
      signal.throwIfAborted();
      return await inTime(seconds, Promise.race([step(LONGEST_WAIT), givenUp]));
    } catch (error) {
      await this.close();
      // The older transport keeps nothing but the words of what its stream was refused with.
      const cause = error instanceof SseError ? (this.#authorizer?.refusal ?? error) : error;
      throw this.#failure("didn't start", cause, seconds);
    } finally {
      signal.removeEventListener('abort', giveUp);
    }
  }

  /** Over HTTP a server's death shows only as a broken stream, and a call would wait out its whole time. */
  async #closeIfGone(): Promise<void> {
    if (this.#isPinging || this.#closing) return;
    this.#isPinging = true;
    // Revision 2026-07-28 has no ping.
    const answer =
      this.#client.getProtocolEra() === 'modern'
        ? this.#client.discover(LONGEST_WAIT)
        : this.#client.ping(LONGEST_WAIT);
    await inTime<unknown>(this.#launch.timeoutSeconds, answer).catch((error: unknown) =>
      error instanceof ProtocolError ? undefined : this.close(),
    );
    this.#isPinging = false;
  }

  async #end(): Promise<void> {
    if (this.#transport instanceof StreamableHTTPClientTransport)
      await within(
        END_SESSION_MS,
        this.#transport.terminateSession().catch(() => undefined),
      );
    await this.#transport.close();
  }

  /** It has no `cause`, which could carry a secret into a log. */
  #failure(what: string, error: unknown, timeoutSeconds: number, advice = ''): Error {
    const masker = new Masker(this.secrets('failure'));
    const reason = masker
      .mask(this.#program?.ending ?? reasonOf(error, timeoutSeconds))
      .slice(0, SHOWN_CHARACTERS);
    const lastOutput = this.isOpen
      ? ''
      : masker.mask(this.#program?.lastOutput ?? '').slice(-SHOWN_CHARACTERS);
    const said = lastOutput && `\nIts last output:\n${lastOutput}`;
    const Failure = error instanceof SignInNeeded ? SignInNeeded : Error;
    return new Failure(
      `The MCP server ${this.#launch.name} ${what}. ${reason}${said}${advice}`.toWellFormed(),
    );
  }
}

async function inTime<Result>(seconds: number, work: Promise<Result>): Promise<Result> {
  const done = await within(
    seconds * 1000,
    work.then((result) => ({ result })),
  );
  if (!done) throw outOfTime();
  return done.result;
}

function outOfTime(): SdkError {
  return new SdkError(SdkErrorCode.RequestTimeout, 'Out of time');
}

function newClient(mode: VersionNegotiationMode): Client {
  return new Client({ name: 'coppice', version: VERSION }, { logger: {}, versionNegotiation: { mode } });
}

function transportOf({ target }: McpLaunch, authorizer: Authorizer | undefined): Transport {
  if (target.type === 'stdio') return new ProgramTransport(target);
  const options = { requestInit: { headers: target.headers }, fetch: authorizer?.fetch ?? target.fetch };
  const url = new URL(target.url);
  if (target.type === 'http') return new StreamableHTTPClientTransport(url, options);
  return new SSEClientTransport(url, options);
}

/** The server is there and lets us in, but doesn't take the request. */
function isRefusal(error: unknown): boolean {
  if (error instanceof SdkHttpError) return [400, 404, 405].includes(error.status);
  return error instanceof ProtocolError;
}

function isAboutRevision(error: unknown): error is UnsupportedProtocolVersionError {
  return error instanceof UnsupportedProtocolVersionError;
}

function isInvalidResult(error: unknown): error is SdkError {
  return error instanceof SdkError && error.code === SdkErrorCode.InvalidResult;
}

function reasonOf(error: unknown, timeoutSeconds: number): string {
  if (isInvalidResult(error)) return `${error.message.replace(/\n\s*/g, ' ')}.`;
  if (isAboutRevision(error)) return `It speaks only the revisions ${error.supported.join(', ')} of MCP.`;
  if (error instanceof SdkHttpError && [401, 403].includes(error.status))
    return `It refused access (HTTP ${error.status}). Check its \`headers\`, and what the account may do.`;
  if (error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout)
    return `It gave no answer within ${timeoutSeconds} s.`;
  return describeWithCause(error).replace(/\.?$/, '.');
}
