const MAX_PAGE_NAMES = 1000;

/** For a list that is in memory. The cursor is a name, so a change between pages repeats none and skips none. */
export function pageOfNames(
  names: readonly string[],
  { cursor, limit }: { cursor: string; limit: number },
): { page: string[]; nextCursor: string } {
  const rest = names.filter((name) => name > cursor).sort();
  const page = rest.slice(0, Math.min(limit || MAX_PAGE_NAMES, MAX_PAGE_NAMES));
  return { page, nextCursor: page.length < rest.length ? (page.at(-1) ?? '') : '' };
}
