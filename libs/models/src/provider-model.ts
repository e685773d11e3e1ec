import { once } from 'node:events';
import type { LanguageModelV3CallOptions, LanguageModelV3FinishReason } from '@ai-sdk/provider';
import type { Environment } from '@coppice/profile';
import { CoppiceError, EFFORTS, ProblemCode, StopReason, toProblem } from '@coppice/protocol';
import { buildMessages } from '@coppice/thread';
import { APIS, type LoadApi } from './apis/api';
import { AttachmentParts } from './attachments/attachment-parts';
import { buildPrompt } from './build-prompt';
import type { Endpoint } from './endpoint';
import type { Model, ModelAccess, ReplyIo, ReplyOutcome, ReplyRequest } from './model-contract';
import { findModelFacts, type ModelFacts } from './model-facts';
import { classifyFailure, suspectedAttachments } from './reply/classify-failure';
import { readFailure } from './reply/provider-failure';
import { ReplyBuilder } from './reply/reply-builder';

interface Target {
  readonly id: string;
  readonly name: string;
  readonly endpoint: Endpoint;
  readonly facts: ModelFacts;
  readonly env: Environment;
  readonly loadApi: LoadApi;
}

export function createProviderModel(
  endpoint: Endpoint,
  name: string,
  { profile, env }: ModelAccess,
  loadApi: LoadApi = APIS[endpoint.api],
): Model {
  const id = `${endpoint.provider}/${name}`;
  const facts = findModelFacts(endpoint, name, profile.config.providers[endpoint.provider]?.models[name]);
  return {
    id,
    contextWindow: facts.contextWindow,
    hasPrices: facts.hasPrices,
    reply(request, io) {
      const limits = [facts.maxOutputTokens, request.maxOutputTokens].filter((limit) => limit !== undefined);
      const maxOutputTokens = limits.length > 0 ? Math.min(...limits) : undefined;
      return new Exchange({ id, name, endpoint, facts: { ...facts, maxOutputTokens }, env, loadApi }, io).run(
        request,
      );
    },
  };
}

/** One request to a provider, and its reply. */
class Exchange {
  readonly #target: Target;
  readonly #io: ReplyIo;
  readonly #builder: ReplyBuilder;
  readonly #attachments: AttachmentParts;
  /** Aborted by a stop, a stall or a failure, each of which may leave the request open. */
  readonly #end = new AbortController();
  #hasResponded = false;

  constructor(target: Target, io: ReplyIo) {
    this.#target = target;
    this.#io = io;
    this.#builder = new ReplyBuilder(io);
    this.#attachments = new AttachmentParts(`${target.endpoint.baseUrl} ${target.id}`, target.facts, io);
  }

  async run(request: ReplyRequest): Promise<ReplyOutcome> {
    const { signal } = this.#io;
    if (signal.aborted) return this.#outcome(StopReason.STOPPED);
    const end = (): void => this.#end.abort();
    signal.addEventListener('abort', end);
    try {
      // The race makes a stop immediate, whatever is being waited for.
      await Promise.race([once(this.#end.signal, 'abort'), this.#stream(request)]);
      this.#end.signal.throwIfAborted();
      return this.#outcome(this.#stopReason(this.#builder.finishReason));
    } catch (error) {
      const cause: unknown = this.#end.signal.reason ?? error;
      end();
      if (signal.aborted) return this.#outcome(StopReason.STOPPED);
      return { ...this.#outcome(StopReason.FAILED), ...this.#explain(cause) };
    } finally {
      signal.removeEventListener('abort', end);
    }
  }

  async #stream(request: ReplyRequest): Promise<void> {
    const { name, endpoint, facts, env, loadApi } = this.#target;
    const [{ startStream }, { proxiedFetch }, options] = await Promise.all([
      loadApi(),
      import('./proxied-fetch'),
      this.#callOptions(request),
    ]);
    const { baseUrl: baseURL, key: apiKey, headers } = endpoint;
    const connection = { baseURL, apiKey, headers, fetch: proxiedFetch(baseURL, env) };
    const effort = EFFORTS.find((candidate) => candidate === request.effort);
    const { sessionId, withoutReasoning } = request;

    const stall = setTimeout(() => this.#end.abort(this.#stalled()), this.#io.stallTimeoutMs);
    try {
      const { stream } = await startStream({
        connection,
        name,
        facts,
        sessionId,
        effort,
        withoutReasoning,
        options,
      });
      this.#hasResponded = true;
      for await (const part of stream) {
        if (this.#end.signal.aborted) return;
        stall.refresh();
        this.#builder.add(part);
      }
    } finally {
      clearTimeout(stall);
    }
  }

  async #callOptions({
    instructions,
    context,
    tools,
    withoutReasoning,
  }: ReplyRequest): Promise<LanguageModelV3CallOptions> {
    const { id, facts } = this.#target;
    const messages = buildMessages(context, {
      model: id,
      contextWindow: facts.contextWindow,
      withoutReasoning,
    });
    return {
      prompt: await buildPrompt(instructions, messages, this.#attachments),
      tools: tools.map(({ name, description, parameters }) => ({
        type: 'function',
        name,
        description,
        inputSchema: parameters,
      })),
      maxOutputTokens: facts.maxOutputTokens,
      abortSignal: this.#end.signal,
    };
  }

  #stopReason(finish: LanguageModelV3FinishReason | undefined): StopReason {
    const { provider } = this.#target.endpoint;
    if (!finish || finish.unified === 'error' || (finish.unified === 'other' && !finish.raw)) {
      const message = `The provider ${provider} broke off its reply (${finish?.raw ?? 'the stream ended early'}). Try again.`;
      throw new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, message);
    }
    if (finish.unified === 'content-filter') {
      const message = `The provider ${provider} declined to answer (${finish.raw}). Rephrase the request, or choose another model.`;
      throw new CoppiceError(ProblemCode.MODEL_REFUSED, message);
    }
    if (finish.unified === 'length') return StopReason.LENGTH;
    return this.#builder.hasCalls ? StopReason.TOOL_CALLS : StopReason.FINISHED;
  }

  #outcome(stopReason: StopReason): ReplyOutcome {
    const { id, facts } = this.#target;
    const isCut = stopReason !== StopReason.FINISHED && stopReason !== StopReason.TOOL_CALLS;
    const usage = { ...this.#builder.usage, costUsd: facts.costUsd(this.#builder.usage) };
    return {
      message: {
        parts: this.#builder.parts({ isCut }),
        model: id,
        stopReason,
        usage,
        contextWindow: facts.contextWindow,
      },
    };
  }

  #explain(error: unknown): Omit<ReplyOutcome, 'message'> {
    if (error instanceof CoppiceError) return { problem: toProblem(error) };
    const { id, endpoint } = this.#target;
    const failure = readFailure(error, endpoint, this.#hasResponded);
    const classified = classifyFailure(failure, endpoint, id);
    if (this.#attachments.withhold(suspectedAttachments(failure, classified))) {
      const message = `${id} refused an attached file (${failure.detail}). The next try leaves the attachments out.`;
      return { problem: { code: ProblemCode.MODEL_REFUSED, message, retryable: true } };
    }
    return { problem: toProblem(classified), retryAfterMs: failure.retryAfterMs };
  }

  #stalled(): CoppiceError {
    const { provider, configFile } = this.#target.endpoint;
    return new CoppiceError(
      ProblemCode.MODEL_STALLED,
      `The reply stalled: the provider ${provider} sent nothing for ${this.#io.stallTimeoutMs / 1000} s. ` +
        `If the model is only slow, raise retry.stallTimeoutMs in ${configFile}.`,
    );
  }
}
