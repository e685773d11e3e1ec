import { EFFORTS } from '@coppice/protocol';
import type { ModelThinkingLevel, ThinkingLevelMap } from '@earendil-works/pi-ai';
import { isGemini3OrLaterById } from '@earendil-works/pi-ai/api/google-model-id';
import { clampThinkingLevel } from '@earendil-works/pi-ai/models';
import type { ListedModel } from '../providers/catalogue';
import type { DescribedModel } from '../providers/model-facts';

/** The model's name for each level of effort, or null for one that it lacks. */
export function effortLevels({
  name,
  endpoint: { api },
  facts: { listed },
}: DescribedModel): ThinkingLevelMap {
  if (api.startsWith('google-')) {
    // Pro models always think a little, which the catalogue doesn't say of them all.
    const lacking = !listed && isGemini3OrLaterById(name) ? { off: null, minimal: null } : {};
    return { ...lacking, ...(name.includes('-pro') && { off: null }), ...listed?.thinkingLevelMap };
  }
  // Where Claude takes an effort, its lowest is low.
  if (api === 'bedrock-converse-stream' && name.includes('claude') && listed?.thinkingLevelMap)
    return { minimal: null, ...listed.thinkingLevelMap };
  if (listed) return { ...listed.thinkingLevelMap };
  // For an unknown model every level is sent, and the server may refuse it.
  return api.includes('openai') ? { off: 'none', xhigh: 'xhigh' } : { xhigh: 'xhigh' };
}

/** The nearest level that the model has. Unset for its own default. */
export function chooseEffort(
  asked: string,
  model: ListedModel,
  id: string,
): { effort: ModelThinkingLevel | undefined; warnings: string[] } {
  const wanted = EFFORTS.find((candidate) => candidate === asked);
  if (!wanted) return { effort: undefined, warnings: [] };
  const effort = clampThinkingLevel(model, wanted);
  if (effort === wanted) return { effort, warnings: [] };
  const warning = model.reasoning
    ? `${id} has no effort "${wanted}", so it uses "${effort}".`
    : `${id} doesn't reason, so the effort "${wanted}" has no effect.`;
  return { effort, warnings: [warning] };
}
