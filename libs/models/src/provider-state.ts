import type { SharedV3ProviderMetadata } from '@ai-sdk/provider';

/** A part's provider state is the AI SDK's metadata for it, as JSON. */
export function encodeProviderState(metadata: SharedV3ProviderMetadata): Uint8Array {
  return new TextEncoder().encode(Object.keys(metadata).length > 0 ? JSON.stringify(metadata) : '');
}

/** State that can't be read is left out, like another model's: no stored record may block a request. */
export function decodeProviderState(state: Uint8Array | undefined): SharedV3ProviderMetadata | undefined {
  try {
    return state && (JSON.parse(new TextDecoder().decode(state)) as SharedV3ProviderMetadata);
  } catch {
    return undefined;
  }
}
