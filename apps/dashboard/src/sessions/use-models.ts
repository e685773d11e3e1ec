import type { ModelChoice } from '@coppice/protocol';
import { useRead } from '../gateway/reads';

const FRESH_MS = 60_000;

export function useModels(profile: string): ModelChoice[] {
  const models = useRead(['models', profile], ({ profiles }) => profiles.listModels({ profile }), {
    staleTime: FRESH_MS,
  });
  return models.data?.models ?? [];
}
