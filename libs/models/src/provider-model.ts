import type { Adjustments } from './apis/api';
import type { Model, ModelAccess } from './model-contract';
import type { DescribedModel } from './providers/model-facts';

let exchangeModule: Promise<typeof import('./exchange')> | undefined;

/** `adjust` is laid over what the API's own adapter does. */
export function createProviderModel(
  described: DescribedModel,
  { env }: ModelAccess,
  adjust?: (sessionId: string) => Adjustments,
): Model {
  const { id, facts } = described;
  return {
    id,
    contextWindow: facts.contextWindow,
    isWindowAssumed: facts.isWindowAssumed,
    basePriceWindow: facts.basePriceWindow,
    hasPrices: facts.prices !== undefined,
    async reply(request, io) {
      // Choosing and listing models need none of this code.
      const { Exchange } = await (exchangeModule ??= import('./exchange'));
      for (;;) {
        const outcome = await new Exchange({ described, env, adjust }, request, io).run();
        // Each refusal drops a tool or sets a flag for good, so the loop ends.
        if (outcome !== 'learned') return outcome;
      }
    },
  };
}
