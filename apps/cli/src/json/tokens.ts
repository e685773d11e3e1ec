import type { Token } from '@coppice/protocol';

export function tokenJson({ name, profiles, readOnly, createdAt }: Token): object {
  return {
    name,
    // An empty list would read as none.
    profiles: profiles.length > 0 ? profiles : null,
    readOnly,
    createdAt: createdAt?.toISOString() ?? null,
  };
}
