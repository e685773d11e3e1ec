import type { Environment } from '@coppice/profile';
import { CoppiceError, ProblemCode } from '@coppice/protocol';
import { proxiedFetch } from '@coppice/runtime/proxied-fetch';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { USER_AGENT } from '../identity';
import type { Endpoint } from './endpoint';

/** Coppice's instructions and tools take about half of this. */
const SMALLEST_WINDOW = 8000;
const ASK_TIMEOUT_MS = 2000;
const LOAD_TIMEOUT_MS = 5 * 60 * 1000;
const MAX_MODELS = 1000;

const tokens = z.int().positive().max(100_000_000).optional().catch(undefined);
const modelList = z.object({
  data: z.array(
    z.object({
      id: z.string(),
      // In turn: vLLM and SGLang, gateways that follow OpenRouter, LM Studio, and llama.cpp.
      max_model_len: tokens,
      context_length: tokens,
      loaded_context_length: tokens,
      meta: z.object({ n_ctx: tokens }).optional().catch(undefined),
    }),
  ),
});
const llamaCppProps = z.object({ default_generation_settings: z.object({ n_ctx: tokens }) });
const ollamaProcesses = z.object({ models: z.array(z.object({ name: z.string(), context_length: tokens })) });

export class WindowTooSmallError extends CoppiceError {}

export interface ServedModel {
  readonly name: string;
  readonly contextWindow: number | undefined;
}

/** Every step of a run needs the window. A server that is restarted with another is noticed this much later. */
const windows = new LRUCache<string, { tokens: number | undefined }>({
  max: 256,
  ttl: 30_000,
  noDeleteOnStaleGet: true,
});

/** Asks a chat completions server of the user's own what it serves. No failure of the server's is an error here. */
export class OwnServer {
  /** The servers' own APIs are beside OpenAI's. */
  readonly #root: string;
  #isSilent = false;
  #hasTimedOut = false;
  readonly #endpoint: Endpoint;
  readonly #env: Environment;

  constructor(endpoint: Endpoint, env: Environment) {
    this.#endpoint = endpoint;
    this.#env = env;
    this.#root = endpoint.baseUrl.replace(/\/v1$/, '');
  }

  /** Ollama cuts a long prompt silently, so it is asked even if the config gives a window. */
  get looksLikeOllama(): boolean {
    return this.#endpoint.provider === 'ollama' || new URL(this.#root).port === '11434';
  }

  models(): Promise<ServedModel[]> {
    return this.#list(`${this.#endpoint.baseUrl}/models`);
  }

  /**
   * The window that the model runs with, if the server says. Ollama knows it only for a model in memory: with `load`,
   * it is loaded first, until that signal aborts. `listedWindow` is what `models` has just said, which saves asking.
   */
  async window(
    name: string,
    { load, listedWindow = 0 }: { load?: AbortSignal; listedWindow?: number },
  ): Promise<number | undefined> {
    if (listedWindow >= SMALLEST_WINDOW) return listedWindow;
    const key = `${this.#endpoint.baseUrl} ${name}`;
    const known = windows.get(key);
    if (known) return known.tokens;

    const { tokens, advice, isUnloaded } = await this.#askWindow(name, load);
    if (tokens !== undefined && tokens < SMALLEST_WINDOW) {
      throw new WindowTooSmallError(
        ProblemCode.BAD_CONFIG,
        `The server runs ${this.#endpoint.provider}/${name} with a window of ${tokens} tokens, and Coppice needs at ` +
          `least ${SMALLEST_WINDOW}. ${advice}`,
      );
    }
    const isUnknown = tokens === undefined && (isUnloaded || this.#isSilent);
    const latest = isUnknown ? windows.get(key, { allowStale: true })?.tokens : tokens;
    // A server that is down says so at once, and is asked again. One that hangs would slow every step.
    if (!isUnknown || this.#hasTimedOut) windows.set(key, { tokens: latest });
    return latest;
  }

  async #askWindow(
    name: string,
    load: AbortSignal | undefined,
  ): Promise<{ tokens: number | undefined; advice: string; isUnloaded?: boolean }> {
    const windowIn = (models: ServedModel[]): number | undefined =>
      models.find((model) => model.name === name)?.contextWindow;
    const [served, props, lmStudio, ollama] = await Promise.all([
      this.models(),
      this.#ask(`${this.#root}/props?model=${encodeURIComponent(name)}`, llamaCppProps),
      this.#list(`${this.#root}/api/v0/models`),
      this.#ask(`${this.#root}/api/ps`, ollamaProcesses),
    ]);
    if (ollama) {
      const running = findProcess(ollama, name) ?? (load && (await this.#loadInOllama(name, load)));
      const advice =
        'Start Ollama with OLLAMA_CONTEXT_LENGTH=32768 or more, or raise the context length in its app.';
      return { tokens: running?.context_length, advice, isUnloaded: !running };
    }
    if (lmStudio.length > 0) {
      const tokens = windowIn(lmStudio);
      const advice = 'Load the model in LM Studio with a Context Length of 32768 or more.';
      return { tokens, advice, isUnloaded: tokens === undefined };
    }
    const advice = props
      ? 'Start llama-server with `-c 32768` or more for each of its slots.'
      : "Raise the server's context length: for vLLM, that is `--max-model-len 32768` or more.";
    return { tokens: props?.default_generation_settings.n_ctx ?? windowIn(served), advice };
  }

  async #loadInOllama(name: string, stop: AbortSignal): Promise<OllamaProcess | undefined> {
    const signal = AbortSignal.any([stop, AbortSignal.timeout(LOAD_TIMEOUT_MS)]);
    // A request with no prompt only loads the model.
    const body = JSON.stringify({ model: name, stream: false });
    await this.#ask(`${this.#root}/api/generate`, z.unknown(), { method: 'POST', body, signal });
    const processes = await this.#ask(`${this.#root}/api/ps`, ollamaProcesses);
    return processes && findProcess(processes, name);
  }

  async #list(url: string): Promise<ServedModel[]> {
    const { data = [] } = (await this.#ask(url, modelList)) ?? {};
    return data
      .filter(({ id }) => /^[^\s\p{C}]{1,200}$/u.test(id))
      .slice(0, MAX_MODELS)
      .map((model) => ({
        name: model.id,
        contextWindow:
          model.loaded_context_length ?? model.max_model_len ?? model.meta?.n_ctx ?? model.context_length,
      }));
  }

  async #ask<Answer>(
    url: string,
    schema: z.ZodType<Answer>,
    init?: RequestInit,
  ): Promise<Answer | undefined> {
    const { credential, headers: configured } = this.#endpoint;
    const headers = new Headers({ 'user-agent': USER_AGENT, 'content-type': 'application/json' });
    if (credential?.kind === 'key') headers.set('authorization', `Bearer ${credential.key}`);
    for (const [name, value] of Object.entries(configured)) headers.set(name, value);
    const send = proxiedFetch(url, this.#env);
    const signal = AbortSignal.timeout(ASK_TIMEOUT_MS);
    const response = await send(url, { headers, signal, ...init }).catch(() => undefined);
    if (!response && signal.aborted) this.#hasTimedOut = true;
    // llama.cpp answers 503 while it loads.
    if (!response || response.status >= 500) this.#isSilent = true;
    const answer: unknown = await response?.json().catch(() => undefined);
    return response?.ok ? schema.safeParse(answer).data : undefined;
  }
}

type OllamaProcess = z.output<typeof ollamaProcesses>['models'][number];

function findProcess({ models }: z.output<typeof ollamaProcesses>, name: string): OllamaProcess | undefined {
  const names = [name, `${name}:latest`].map((full) => full.toLowerCase());
  return models.find((model) => names.includes(model.name.toLowerCase()));
}
