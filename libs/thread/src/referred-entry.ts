import type { EntryBody } from '@coppice/protocol';

/** The field in which each kind names another entry. */
const REFERRING_FIELDS = {
  label: 'targetId',
  exclusion: 'targetId',
  compaction: 'firstKeptId',
  leafMove: 'fromId',
  branchSummary: 'fromId',
} as const;

/** The entry that a body names; 0 for none, and undefined for a kind that can't name one. */
export function referredIdOf({ kind }: EntryBody): number | undefined {
  const found = referringPart(kind);
  return found?.part[found.field];
}

export function referringTo(body: EntryBody, id: number): EntryBody {
  const found = referringPart(body.kind);
  if (!found) return body;
  const { name, part, field } = found;
  return { kind: { $case: name, [name]: { ...part, [field]: id } } as unknown as EntryBody['kind'] };
}

function referringPart(
  kind: EntryBody['kind'],
): { name: string; field: string; part: Record<string, number> } | undefined {
  if (!kind || !Object.hasOwn(REFERRING_FIELDS, kind.$case)) return undefined;
  const name = kind.$case as keyof typeof REFERRING_FIELDS;
  const part = (kind as unknown as Record<typeof name, Record<string, number>>)[name];
  return { name, field: REFERRING_FIELDS[name], part };
}
