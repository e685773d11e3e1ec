import type { Model } from '@coppice/models';
import { CoppiceError, ProblemCode } from '@coppice/protocol';

/** A cost limit would never be reached by a model that seems to cost nothing. */
export function checkPriced({ id, hasPrices }: Model): void {
  if (hasPrices) return;
  throw new CoppiceError(
    ProblemCode.COST_LIMIT,
    `The run has a cost limit, but the prices of ${id} are unknown. Set its \`prices\` in config.yml, or drop the limit.`,
  );
}
