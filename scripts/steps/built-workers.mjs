// From source, a worker thread first starts a TypeScript loader, which takes longer than most tests that use one.
import { basename, dirname, join, relative } from 'node:path';
import { pathToFileURL } from 'node:url';
import { dist, isBuilt } from './ensure-built.mjs';
import { publishedFiles } from './publish.mjs';
import { root } from './root.mjs';
import { WORKER_NAMES } from './worker-names.mjs';

/** A plugin for Vitest, whose tests then start the worker threads of dist/. If that is out of date, it does nothing. */
export function useBuiltWorkers() {
  const files = isBuilt() ? publishedFiles(dist) : [];

  function locate(id) {
    const name = basename(id) === 'location.ts' && WORKER_NAMES[relative(root, dirname(id))];
    // A worker's first file is the one to start.
    const file = name && files.find((each) => each.startsWith(`${name}-`));
    return file
      ? `export const WORKER_URL = new URL(${JSON.stringify(pathToFileURL(join(dist, file)))});`
      : undefined;
  }

  return {
    name: 'built workers',
    enforce: 'pre',
    load: locate,
    configureVitest: (context) => context.experimental_defineCacheKeyGenerator(({ id }) => locate(id)),
  };
}
