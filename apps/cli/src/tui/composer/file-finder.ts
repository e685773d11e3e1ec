import { readdir } from 'node:fs/promises';
import { basename, relative } from 'node:path';
import { fuzzyFilter } from '@earendil-works/pi-tui';
import { resolvedPath } from './paths';

const MOST_FILES = 50_000;
const LISTING_TIME_MS = 1500;
const FRESH_FOR_MS = 10_000;

/** Finds paths to complete. A folder's ends in a slash. */
export class FileFinder {
  #listing: { directory: string; madeAtMs: number; paths: Promise<string[]> } | undefined;

  /** A query that begins outside the project is completed a folder at a time. */
  async find(directory: string, query: string): Promise<string[]> {
    if (/^(~|\.\.?)?\//.test(query)) return inFolder(directory, query);
    if (this.#listing?.directory !== directory || performance.now() - this.#listing.madeAtMs > FRESH_FOR_MS)
      this.#listing = { directory, madeAtMs: performance.now(), paths: projectPaths(directory) };
    return ranked(await this.#listing.paths, query);
  }
}

/** Names that begin with the query come first, then paths that hold it, then looser matches. */
function ranked(paths: string[], query: string): string[] {
  const wanted = query.toLowerCase();
  const holding = paths
    .filter((path) => path !== query || !query.endsWith('/'))
    .filter((path) => path.toLowerCase().includes(wanted));
  if (holding.length === 0) return fuzzyFilter(paths, query, (path) => path);
  const begins = (path: string): boolean =>
    [path, basename(path)].some((text) => text.toLowerCase().startsWith(wanted));
  return [...holding.filter(begins), ...holding.filter((path) => !begins(path))];
}

/** The shallowest first, without what git ignores. */
async function projectPaths(directory: string): Promise<string[]> {
  const { walk } = await import('@coppice/tools/walk');
  const signal = AbortSignal.timeout(LISTING_TIME_MS);
  const options = {
    matches: () => true,
    includeIgnored: false,
    deniedPaths: [],
    signal,
    notes: new Set<string>(),
  };
  const paths: string[] = [];
  try {
    for await (const { path, kind } of walk(directory, options)) {
      if (paths.push(relative(directory, path) + (kind === 'directory' ? '/' : '')) >= MOST_FILES) break;
    }
  } catch {
    // Out of time, or the directory is another machine's: what was found will do.
  }
  return paths;
}

async function inFolder(directory: string, query: string): Promise<string[]> {
  const folder = query.slice(0, query.lastIndexOf('/') + 1);
  const start = query.slice(folder.length).toLowerCase();
  const children = await readdir(resolvedPath(directory, folder), { withFileTypes: true }).catch(() => []);
  return children
    .filter(({ name }) => name.toLowerCase().startsWith(start))
    .map((child) => `${folder}${child.name}${child.isDirectory() ? '/' : ''}`);
}
