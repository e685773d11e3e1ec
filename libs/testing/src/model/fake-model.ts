import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { describeError } from '@coppice/protocol';
import { listenOnLoopback, originOf, stopServer } from '../loopback-server';
import { type FakeFailure, sendFailure } from './fake-reply';
import { type FakeRequest, readRequest, type WireRequest } from './fake-request';
import { findFault } from './find-fault';
import { Script } from './script';

const KEY_VARIABLE = 'FAKE_API_KEY';
const MODEL_CONFIG = { contextWindow: 200_000, prices: { input: 1, output: 10 } };

export interface FakeModelOptions {
  /** False keeps no requests, for long runs. */
  readonly record?: boolean;
  /** If set, every other key is refused. */
  readonly apiKey?: string;
  /** The first is the config's model. */
  readonly models?: readonly string[];
}

export interface FakeModelConfig {
  readonly model: string;
  readonly providers: { readonly fake: Record<string, unknown> };
}

/** An OpenAI-compatible provider on loopback, as strict as a real one. */
export class FakeModel extends Script {
  /** Every request, refused ones too. */
  readonly requests: FakeRequest[] = [];
  /** Why each invalid or unscripted request was refused. A test that ends with one has found a bug. */
  readonly refusals: string[] = [];
  readonly baseUrl: string;
  /** A config.yml that selects this model. JSON is valid YAML. */
  readonly config: FakeModelConfig;
  /** The variable that holds the right key, if one is required. */
  readonly env: Readonly<Record<string, string>>;

  readonly #server: Server;
  readonly #options: Required<FakeModelOptions>;

  constructor(
    server: Server,
    { record = true, apiKey = '', models = ['coder', 'thinker'] }: FakeModelOptions,
  ) {
    super();
    this.#server = server;
    this.#options = { record, apiKey, models };
    this.baseUrl = `${originOf(server)}/v1`;
    this.env = apiKey ? { [KEY_VARIABLE]: apiKey } : {};
    const fake = {
      api: 'openai-compatible',
      baseUrl: this.baseUrl,
      ...(apiKey && { apiKeyEnv: KEY_VARIABLE }),
      models: Object.fromEntries(models.map((name) => [name, structuredClone(MODEL_CONFIG)])),
    };
    this.config = { model: `fake/${models[0]}`, providers: { fake } };
    server.on('request', (incoming, response) => {
      this.#answer(incoming, response).catch((error) => {
        if (!response.destroyed) this.#refuse(response, describeError(error));
      });
    });
  }

  get lastRequest(): FakeRequest | undefined {
    return this.requests.at(-1);
  }

  /** Forgets the script and the record, for the next test. */
  reset(): void {
    this.clearScript();
    this.requests.length = 0;
    this.refusals.length = 0;
  }

  stop(): Promise<void> {
    return stopServer(this.#server);
  }

  async #answer(incoming: IncomingMessage, response: ServerResponse): Promise<void> {
    if (incoming.url !== '/v1/chat/completions')
      return sendFailure(response, { status: 404, message: 'Not found' });
    const request = readRequest((await json(incoming)) as WireRequest, incoming.headers);
    if (this.#options.record) this.requests.push(request);
    const denial = this.#denial(request);
    if (denial) return sendFailure(response, denial);
    const fault = findFault(request);
    if (fault) return this.#refuse(response, fault);
    if (await this.play(request, response)) return;
    this.#refuse(
      response,
      `no reply is scripted for ${JSON.stringify(request.messages.at(-1)).slice(0, 300)}`,
    );
  }

  #denial({ headers, model }: FakeRequest): FakeFailure | undefined {
    const { apiKey, models } = this.#options;
    const given = headers.authorization?.replace('Bearer ', '');
    if (apiKey && given !== apiKey) {
      // Some providers repeat the key, so tests can see that it goes no further.
      return { status: 401, code: 'invalid_api_key', message: `Incorrect API key provided: ${given}` };
    }
    if (models.includes(model)) return undefined;
    return { status: 404, code: 'model_not_found', message: `The model ${model} does not exist` };
  }

  #refuse(response: ServerResponse, reason: string): void {
    this.refusals.push(reason);
    sendFailure(response, { status: 400, message: `The fake model refuses this request: ${reason}` });
  }
}

export async function startFakeModel(options: FakeModelOptions = {}): Promise<FakeModel> {
  return new FakeModel(await listenOnLoopback(), options);
}
