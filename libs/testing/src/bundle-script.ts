import { readFile } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { build, type Plugin } from 'esbuild';
import { makeTempDir } from './servers/temp-dir';

/** Node loads other people's packages as they are, by their full path, since the bundle is outside the checkout. */
const leavePackages: Plugin = {
  name: 'leave packages',
  setup(bundler) {
    bundler.onResolve({ filter: /^[^./]/ }, async ({ path, kind, resolveDir, pluginData }) => {
      if (pluginData === 'resolving' || /^(@coppice\/|node:)/.test(path)) return undefined;
      return {
        ...(await bundler.resolve(path, { kind, resolveDir, pluginData: 'resolving' })),
        external: true,
      };
    });
  },
};

/** Some modules find other files from where their source is. */
const keepLocations: Plugin = {
  name: 'keep locations',
  setup(bundler) {
    bundler.onLoad({ filter: /\.ts$/ }, async ({ path }) => ({
      loader: 'ts',
      contents: (await readFile(path, 'utf8'))
        .replaceAll('import.meta.url', () => JSON.stringify(pathToFileURL(path)))
        .replaceAll('import.meta.dirname', () => JSON.stringify(dirname(path))),
    }));
  },
};

/**
 * Returns the path of a file that `node` can run, for a script that imports TypeScript as the module at `importerUrl`
 * would. That takes a fraction of the time that a TypeScript loader in the child would.
 */
export async function bundleScript(script: string, importerUrl: string): Promise<string> {
  const outfile = join(makeTempDir(), 'script.mjs');
  await build({
    stdin: { contents: script, resolveDir: dirname(fileURLToPath(importerUrl)) },
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    // Without this, esbuild picks files that packages mean only for bundlers.
    conditions: [],
    plugins: [leavePackages, keepLocations],
  });
  return outfile;
}
