import { once } from 'node:events';
import type { Environment } from '@coppice/profile';
import { CoppiceError, describeError, ProblemCode, StopReason, toProblem, Usage } from '@coppice/protocol';
import { proxiedStream } from '@coppice/runtime/proxied-fetch';
import type { AssistantMessage, SimpleStreamOptions } from '@earendil-works/pi-ai';
import { loadAdapter } from './apis/adapters';
import type { Adjustments } from './apis/api';
import { AttachmentParts } from './attachments/attachment-parts';
import type { ReplyIo, ReplyOutcome, ReplyRequest } from './model-contract';
import { classifyFailure, isDeclined, isUsageLimit, suspectedAttachments } from './reply/classify-failure';
import { plainDetail, readFailure, secretsIn } from './reply/provider-failure';
import { readUsage, withEstimates } from './reply/read-usage';
import { ReplyBuilder } from './reply/reply-builder';
import { LIVE_WAIT_FACTOR, WatchedConnection } from './reply/watched-connection';
import { LearnedLimits } from './request/learned-limits';
import { type PreparedRequest, prepareRequest } from './request/prepare-request';
import type { DescribedModel } from './providers/model-facts';

/** The SDKs' own time limits are never to come before the stall timer. */
const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

interface Target {
  readonly described: DescribedModel;
  readonly env: Environment;
  readonly adjust: ((sessionId: string) => Adjustments) | undefined;
}

/** One request to a provider, and its reply. */
export class Exchange {
  readonly #target: Target;
  readonly #request: ReplyRequest;
  readonly #io: ReplyIo;
  readonly #builder: ReplyBuilder;
  readonly #attachments: AttachmentParts;
  readonly #limits: LearnedLimits;
  /** Aborted by a stop, a stall or a failure, each of which may leave the request open. */
  readonly #end = new AbortController();
  #prepared: PreparedRequest | undefined;
  #connection: WatchedConnection | undefined;

  constructor(target: Target, request: ReplyRequest, io: ReplyIo) {
    const { id, endpoint, facts } = target.described;
    const modelKey = `${endpoint.baseUrl} ${id}`;
    this.#target = target;
    this.#request = request;
    this.#io = io;
    this.#builder = new ReplyBuilder(io, endpoint.api, modelKey);
    this.#attachments = new AttachmentParts(modelKey, facts, io);
    this.#limits = new LearnedLimits(modelKey);
  }

  /** `learned`: the provider refused the request in a way that the next one avoids. */
  async run(): Promise<ReplyOutcome | 'learned'> {
    const { signal } = this.#io;
    if (signal.aborted) return this.#outcome(StopReason.STOPPED);
    const end = (): void => this.#end.abort();
    signal.addEventListener('abort', end);
    try {
      // The race makes a stop immediate, whatever is being waited for.
      await Promise.race([once(this.#end.signal, 'abort'), this.#stream()]);
      this.#end.signal.throwIfAborted();
      return this.#conclude(this.#builder.message ?? {});
    } catch (error) {
      const cause: unknown = this.#end.signal.reason ?? error;
      end();
      if (signal.aborted) return this.#outcome(StopReason.STOPPED);
      return cause instanceof CoppiceError
        ? this.#failed(cause)
        : this.#explain({ errorMessage: describeError(cause) });
    } finally {
      this.#connection?.close();
      signal.removeEventListener('abort', end);
    }
  }

  async #stream(): Promise<void> {
    const request = this.#request;
    const { described, env, adjust } = this.#target;
    const { api, baseUrl } = described.endpoint;
    const [adapter, prepared] = await Promise.all([
      loadAdapter(api),
      prepareRequest(request, { described, env, attachments: this.#attachments, limits: this.#limits }),
    ]);
    const { call, context, options } = prepared;
    const layers = [(await adapter.adjust?.(call)) ?? {}, adjust?.(request.sessionId) ?? {}];
    if (this.#end.signal.aborted) return;
    const connection = new WatchedConnection(
      proxiedStream(baseUrl, env),
      this.#io.stallTimeoutMs,
      (isAlive) => this.#end.abort(this.#stalled(isAlive)),
    );
    this.#prepared = prepared;
    this.#connection = connection;

    const hooks: SimpleStreamOptions = {
      signal: this.#end.signal,
      timeoutMs: LONGEST_TIMEOUT_MS,
      fetch: connection.fetch,
      onResponse: ({ headers }) => connection.sawHeaders(headers),
      onPayload: (payload) => layers.forEach((layer) => layer.patchRequest?.(payload as never)),
      onProviderStreamEvent(event) {
        connection.sawLife();
        for (const layer of layers) layer.patchEvent?.(event as never);
      },
    };
    const stream = adapter.streamSimple(
      layers.reduce((model, layer) => ({ ...model, ...layer.model }), call.model),
      context,
      layers.reduce(
        // The config's headers come last, so that one can replace the key's.
        (all, layer) => ({
          ...all,
          ...layer.options,
          headers: { ...layer.options?.headers, ...all.headers },
        }),
        { ...options, ...hooks },
      ),
    );
    for await (const event of stream) {
      if (this.#end.signal.aborted) return;
      connection.sawProgress();
      this.#builder.add(event);
    }
  }

  #conclude(message: Partial<AssistantMessage>): ReplyOutcome | 'learned' {
    const { stopReason, rawStopReason, errorMessage } = message;
    const refusal = this.#prepared?.call.seen.refusal;
    if (refusal !== undefined || isDeclined(message)) {
      const { provider } = this.#target.described.endpoint;
      const isExplained =
        errorMessage && !(rawStopReason && errorMessage.includes(rawStopReason.split('.').at(-1) ?? ''));
      const reason =
        refusal ?? (isExplained ? errorMessage : `its content filter stopped the reply: ${rawStopReason}`);
      const said = `The provider ${provider} declined to answer (${plainDetail(reason, [])}).`;
      return this.#failed(
        new CoppiceError(ProblemCode.MODEL_REFUSED, `${said} Rephrase the request, or choose another model.`),
      );
    }
    // Mistral's word for a full window, and Bedrock's, come as if the output limit had been reached.
    if (stopReason === 'length' && /model_length|context_window/.test(rawStopReason ?? ''))
      return this.#explain({ errorMessage: `the reply filled the context window: ${rawStopReason}` });
    if (stopReason === 'length') return this.#outcome(StopReason.LENGTH);
    if (stopReason !== 'stop' && stopReason !== 'toolUse') return this.#explain(message);
    if (this.#builder.hasCalls) return this.#outcome(StopReason.TOOL_CALLS);
    if (rawStopReason === 'pause_turn' || this.#prepared?.call.seen.endsInCommentary)
      return this.#explain({ errorMessage: 'it ended before its answer' });
    if (stopReason === 'stop') return this.#outcome(StopReason.FINISHED);
    return this.#explain({ errorMessage: 'it announced a tool call, and sent none' });
  }

  #explain(message: Partial<AssistantMessage>): ReplyOutcome | 'learned' {
    const { id, endpoint } = this.#target.described;
    const secrets = secretsIn(this.#prepared?.call.key ?? '', endpoint.headers);
    const failure = readFailure(message, this.#connection ?? {}, secrets);
    if (this.#limits.learnFrom(failure, this.#prepared?.tools ?? [])) return 'learned';
    const classified = classifyFailure(failure, endpoint, id);
    if (this.#attachments.withhold(suspectedAttachments(failure, classified))) {
      const said = `${id} refused an attached file (${failure.detail}). The next try leaves the attachments out.`;
      return this.#failed(new CoppiceError(ProblemCode.MODEL_REFUSED, said, { retryable: true }));
    }
    return {
      ...this.#failed(classified),
      retryAfterMs: failure.retryAfterMs,
      isUsageLimit: isUsageLimit(failure),
    };
  }

  #failed(error: CoppiceError): ReplyOutcome {
    return { ...this.#outcome(StopReason.FAILED), problem: toProblem(error) };
  }

  #outcome(stopReason: StopReason): ReplyOutcome {
    const { id, facts } = this.#target.described;
    const { call, warnings } = this.#prepared ?? {};
    const sent = this.#builder.message?.usage;
    let reported = sent;
    if (reported && (stopReason === StopReason.STOPPED || stopReason === StopReason.FAILED)) {
      const target = {
        model: id,
        contextWindow: facts.contextWindow,
        withoutReasoning: this.#request.withoutReasoning,
      };
      reported = withEstimates(reported, this.#builder.written, this.#request, target);
    }
    const isCut = stopReason !== StopReason.FINISHED && stopReason !== StopReason.TOOL_CALLS;
    const usage = reported && call ? readUsage(reported, call.model, facts.hasOwnPrices) : Usage.create();
    if (reported !== sent) usage.estimatedReplies = 1;
    const message = {
      parts: this.#builder.parts(isCut, call?.seen.callSignatures),
      model: id,
      stopReason,
      usage,
      contextWindow: facts.contextWindow,
    };
    return { message, warnings };
  }

  #stalled(isAlive: boolean): CoppiceError {
    const { provider, configFile } = this.#target.described.endpoint;
    const seconds = this.#io.stallTimeoutMs / 1000;
    const what = isAlive
      ? `kept the connection open, but sent none of the reply for ${seconds * LIVE_WAIT_FACTOR} s`
      : `sent nothing for ${seconds} s`;
    return new CoppiceError(
      ProblemCode.MODEL_STALLED,
      `The reply stalled: the provider ${provider} ${what}. ` +
        `If the model is only slow, raise retry.stallTimeoutMs in ${configFile}.`,
    );
  }
}
