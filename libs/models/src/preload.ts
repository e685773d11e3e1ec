// Loads what the first request to a provider would, for a process that has time to spare before it.
import { splitModelName } from '@coppice/profile';
import { splitEffort } from '@coppice/protocol';
import '@coppice/runtime/fetch-through';
import { loadAdapter } from './apis/adapters';
import './exchange';
import type { ModelAccess } from './model-contract';
import { catalogueOf, findListed } from './providers/catalogue';
import { sellerOf, wireApiOf } from './providers/endpoint';

// Node loads its own fetch when one of its classes is first used, and every SDK uses them.
new Headers();

/** Loads the SDK of the model that the config names. It reads no credential and asks no server. */
export async function preloadConfiguredModel(access: ModelAccess): Promise<void> {
  const { config } = access.profile;
  const name = config.model && splitModelName(splitEffort(config.model).model);
  if (!name) return;
  const catalogue = await catalogueOf(sellerOf(name.provider, config));
  await loadAdapter(wireApiOf(name.provider, access, catalogue, findListed(catalogue, name.model)));
}
