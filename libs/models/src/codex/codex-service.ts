import { join } from 'node:path';
import { CODEX_PROVIDER, type CodexLogin } from '@coppice/profile';
import { CoppiceError, describeError, ProblemCode } from '@coppice/protocol';
import { proxiedFetch } from '@coppice/runtime/proxied-fetch';
import { LRUCache } from 'lru-cache';
import { z } from 'zod';
import { installationId } from '../identity';
import type { Model, ModelAccess } from '../model-contract';
import { createProviderModel } from '../provider-model';
import { catalogueOf, findListed } from '../providers/catalogue';
import type { Endpoint } from '../providers/endpoint';
import { modelFacts } from '../providers/model-facts';
import { asPredictionFork } from './prediction-fork';

const CHATGPT_ORIGIN = 'https://chatgpt.com';
const CONFIG_TTL_MS = 5 * 60 * 1000;

export const CODEX_LOGIN_ADVICE = 'Use Codex once, which renews its login, and run `coppice login codex`.';

const configSchema = z.object({
  is_enabled: z.boolean(),
  prompt: z.string(),
  prompt_version: z.string(),
  prediction_reasoning_effort: z.string().nullish(),
  unsupported_models: z.array(z.string()).nullish(),
});

export type CodexPredictionConfig = z.output<typeof configSchema>;

/** ChatGPT's prediction service. No setting or variable can change its address, since logins are sent there. */
export class CodexService {
  readonly #configByAccount = new LRUCache<string, CodexPredictionConfig>({
    max: 1000,
    ttl: CONFIG_TTL_MS,
  });
  readonly #origin: string;

  constructor(origin: string = CHATGPT_ORIGIN) {
    this.#origin = origin;
  }

  async predictionConfig(
    login: CodexLogin,
    { env }: ModelAccess,
    signal: AbortSignal,
  ): Promise<CodexPredictionConfig> {
    const account = login.accountId || login.token;
    const known = this.#configByAccount.get(account);
    if (known) return known;

    const send = proxiedFetch(this.#origin, env);
    const headers = { ...headersOf(login), authorization: `Bearer ${login.token}` };
    const response = await send(`${this.#origin}/backend-api/wham/predictions/config`, {
      headers,
      signal,
    }).catch((error: Error) => {
      const message = `Can't reach ChatGPT's prediction service (${describeError(error.cause ?? error)}).`;
      throw new CoppiceError(ProblemCode.MODEL_UNAVAILABLE, message);
    });
    const config = configSchema.safeParse(await response.json().catch(() => undefined)).data;
    if (!response.ok || !config) throw unusableConfig(response);
    this.#configByAccount.set(account, config);
    return config;
  }

  /** Each reply is an ephemeral fork of the request's session, sent with this login's token and no other. */
  async predictionModel(
    name: string,
    login: CodexLogin,
    effort: string,
    access: ModelAccess,
  ): Promise<Model> {
    const { dir, config } = access.profile;
    const endpoint: Endpoint = {
      provider: CODEX_PROVIDER,
      seller: undefined,
      isHosted: true,
      api: 'openai-responses',
      baseUrl: `${this.#origin}/backend-api/codex`,
      headers: headersOf(login),
      credential: { kind: 'key', key: login.token, source: 'of the Codex login' },
      keyAdvice: CODEX_LOGIN_ADVICE,
      configFile: join(dir, 'config.yml'),
    };
    const listed = findListed(await catalogueOf('openai'), name);
    const facts = modelFacts(endpoint, listed, config.providers[CODEX_PROVIDER]?.models[name]);
    const fork = { effort, installationId: installationId(dir) };
    return createProviderModel(
      { id: `${CODEX_PROVIDER}/${name}`, name, endpoint, facts },
      access,
      (sessionId) => asPredictionFork(sessionId, fork),
    );
  }
}

function headersOf({ accountId }: CodexLogin): Record<string, string> {
  return { originator: 'coppice', ...(accountId && { 'chatgpt-account-id': accountId }) };
}

function unusableConfig({ ok, status }: Response): CoppiceError {
  if (status === 401)
    return new CoppiceError(ProblemCode.MODEL_AUTH, `ChatGPT refused the Codex login. ${CODEX_LOGIN_ADVICE}`);
  const fault = ok ? "settings that Coppice can't read" : `HTTP ${status}`;
  return new CoppiceError(
    ProblemCode.MODEL_UNAVAILABLE,
    `ChatGPT's prediction service answered with ${fault}.`,
  );
}
