import type { WireApi } from '../providers/endpoint';
import type { ApiAdapter } from './api';

const join = async (
  streams: Promise<ApiAdapter>,
  adapter: Promise<Pick<ApiAdapter, 'adjust'>>,
): Promise<ApiAdapter> => ({
  streamSimple: (await streams).streamSimple,
  adjust: (await adapter).adjust,
});

/** Each API, and its maker's SDK, is loaded on first use. */
const APIS = {
  'anthropic-messages': () =>
    join(import('@earendil-works/pi-ai/api/anthropic-messages'), import('./anthropic')),
  'openai-responses': () => join(import('@earendil-works/pi-ai/api/openai-responses'), import('./responses')),
  'azure-openai-responses': () =>
    join(import('@earendil-works/pi-ai/api/azure-openai-responses'), import('./responses')),
  'openai-completions': () =>
    join(import('@earendil-works/pi-ai/api/openai-completions'), import('./chat-completions')),
  'google-generative-ai': () =>
    join(import('@earendil-works/pi-ai/api/google-generative-ai'), import('./google')),
  'google-vertex': () => join(import('@earendil-works/pi-ai/api/google-vertex'), import('./google')),
  'bedrock-converse-stream': () =>
    join(import('@earendil-works/pi-ai/api/bedrock-converse-stream'), import('./bedrock')),
  'mistral-conversations': () =>
    join(import('@earendil-works/pi-ai/api/mistral-conversations'), import('./mistral')),
  'pi-messages': () => import('@earendil-works/pi-ai/api/pi-messages'),
} satisfies Record<WireApi, () => Promise<ApiAdapter>>;

const loaded = new Map<WireApi, Promise<ApiAdapter>>();

export function loadAdapter(api: WireApi): Promise<ApiAdapter> {
  const adapter = loaded.get(api) ?? APIS[api]();
  loaded.set(api, adapter);
  return adapter;
}
