import { basename, join, relative } from 'node:path';
import { build, transform } from 'esbuild';
import { tsImport } from 'tsx/esm/api';
import { bundleDashboard } from './bundle-dashboard.mjs';
import { sdkDeclarations } from './declarations.mjs';
import { root } from './root.mjs';
import { notePackages, withNotices } from './third-party-notices.mjs';
import { WORKER_NAMES } from './worker-names.mjs';

// Bundled CommonJS packages still call require for Node's own modules.
const COMMONJS_GLOBALS = `const require = process.getBuiltinModule('module').createRequire(import.meta.url);`;

const PGLITE = '@electric-sql/pglite';
const EXTERNAL = [
  // These find their WebAssembly and their program from where they are installed.
  PGLITE,
  '@vscode/ripgrep',
  // gRPC loads this only to serve channelz and ORCA, which Coppice doesn't.
  '@grpc/proto-loader',
];

/** Half of zod is its messages in other languages, which every process would parse. */
const englishZod = {
  name: 'English zod',
  setup: (bundler) =>
    bundler.onLoad({ filter: /\/zod\/v4\/locales\/index\.js$/ }, () => ({
      contents: "export { default as en } from './en.js';",
    })),
};

/** Commander imports this for subcommands that are programs. Coppice has none, and each command would wait 3 ms. */
const commanderWithoutSpawn = {
  name: 'commander without spawn',
  setup(bundler) {
    bundler.onResolve({ filter: /^node:child_process$/ }, ({ path, importer }) =>
      importer.includes('/node_modules/commander/') ? { path, namespace: 'empty' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'empty' }, () => ({ contents: 'module.exports = {};' }));
  },
};

async function bundleEntry(name, entryPoint, { plugins = [], ...options } = {}) {
  const { outputFiles } = await build({
    absWorkingDir: root,
    entryPoints: { [name]: entryPoint },
    outdir: 'dist',
    // A name holds the hash of its file and of all that the file imports, so no build overwrites another's chunk.
    chunkNames: `${name}-[hash]`,
    bundle: true,
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    external: EXTERNAL,
    alias: { canvas: './scripts/steps/absent-package.cjs' },
    banner: { js: COMMONJS_GLOBALS },
    // Not in the banner, where they would clash with a module that declares its own.
    define: { __filename: 'import.meta.filename', __dirname: 'import.meta.dirname' },
    logLevel: 'warning',
    write: false,
    plugins: [englishZod, commanderWithoutSpawn, notePackages, ...plugins],
    ...options,
  });
  return outputFiles.map(({ path, contents }) => [basename(path), contents]);
}

/**
 * A program that someone waits for. Its first file is a small loader, which keeps the compiled code of the others:
 * see run-bundle.ts. V8 can do that only for scripts, and esbuild splits only modules, so each chunk is converted.
 */
async function bundleProgram(name, entryPoint, { importMetaUrl, ...options } = {}) {
  const modules = await bundleEntry(name, entryPoint, {
    entryNames: '[name]-main-[hash]',
    banner: {},
    ...options,
  });
  const prelude = importMetaUrl ? `importMeta.url = ${importMetaUrl};` : '';
  const chunks = await Promise.all(
    modules.map(async ([file, contents]) => {
      const { code } = await transform(contents, {
        format: 'cjs',
        target: 'node20.19',
        supported: { 'dynamic-import': false },
        define: { 'import.meta': 'importMeta' },
        minifyWhitespace: options.minify,
        banner: `(function (require, module, importMeta) { 'use strict'; ${prelude}`,
        footer: '})',
      });
      return [file, code];
    }),
  );
  const [entry] = chunks.find(([file]) => file.startsWith(`${name}-main-`));
  const [[, loader]] = await bundleEntry(name, undefined, {
    entryPoints: undefined,
    stdin: {
      contents: `import { runBundle } from './libs/runtime/src/run-bundle';
        import { findHome } from './libs/profile/src/home';
        const findDataDir = () => findHome(process.env).dataDir;
        runBundle({ dir: __dirname, findDataDir, ...${JSON.stringify({ name, entry })} });`,
      resolveDir: root,
    },
    format: 'cjs',
    splitting: false,
    banner: {},
    define: {},
  });
  return [[`${name}.cjs`, loader], ...chunks];
}

/** The plugin that points the `location.ts` in a worker's folder at the first of its files. */
function locateWorker(folder, files) {
  const setup = (bundler) =>
    bundler.onLoad({ filter: new RegExp(`${folder}/location\\.ts$`) }, () => ({
      contents: `export const WORKER_URL = new URL('./${files[0][0]}', import.meta.url);`,
    }));
  return { files, plugin: { name: folder, setup } };
}

async function bundleWorker(name, folder) {
  const options = { entryNames: '[name]-[hash]', splitting: false, plugins: [inlineAssets] };
  return locateWorker(folder, await bundleEntry(name, `${folder}/main.ts`, options));
}

/** It holds PGlite's JavaScript, which still has to find the files of its package. */
async function bundleDatabaseWorker(name, folder) {
  const [[, loader], ...chunks] = await bundleProgram(name, `${folder}/main.ts`, {
    splitting: false,
    // Already now, since PGlite has a `require` of its own, which would be taken for ours later.
    supported: { 'dynamic-import': false },
    external: EXTERNAL.filter((each) => each !== PGLITE),
    importMetaUrl: `require('node:url').pathToFileURL(require.resolve('${PGLITE}')).href`,
  });
  // A running server must get the worker of its own build.
  return locateWorker(folder, [[chunks[0][0].replace(/js$/, 'cjs'), loader], ...chunks]);
}

/** An `assets.ts` reads files that dist/ won't have, so it is run now and replaced with what it exports. */
const inlineAssets = {
  name: 'assets',
  setup: (bundler) =>
    bundler.onLoad({ filter: /(viewer|worker)\/assets\.ts$/ }, async ({ path }) => ({
      contents: JSON.stringify({ ...(await tsImport(path, import.meta.url)) }),
      loader: 'json',
    })),
};

const DATABASE_TEMPLATE = 'empty-database.gz';

/** A first start unpacks a ready-made database, which saves the seconds that Postgres takes to create one. */
async function databaseTemplate() {
  const { readTemplate } = await tsImport(
    '../../libs/embedded-postgres/src/template/source.ts',
    import.meta.url,
  );
  return [[DATABASE_TEMPLATE, await readTemplate()]];
}

const readBuiltTemplate = {
  name: 'database template',
  setup: (bundler) =>
    bundler.onLoad({ filter: /embedded-postgres\/src\/template\/source\.ts$/ }, () => ({
      contents: `import { readFile } from 'node:fs/promises';
        export const readTemplate = () => readFile(new URL('./${DATABASE_TEMPLATE}', import.meta.url));`,
    })),
};

/** Google's SDK imports this CommonJS package on demand, and as a chunk it would have only a default export. */
const namedProxyAgent = {
  name: 'named proxy agent',
  setup(bundler) {
    bundler.onResolve({ filter: /^https-proxy-agent$/ }, ({ kind, resolveDir }) =>
      kind === 'dynamic-import' ? { path: relative(root, resolveDir), namespace: 'proxy-agent' } : undefined,
    );
    bundler.onLoad({ filter: /./, namespace: 'proxy-agent' }, ({ path }) => ({
      contents: "export { HttpsProxyAgent } from 'https-proxy-agent';",
      resolveDir: join(root, path),
    }));
  },
};

/**
 * `coppice chat` has a bundle of its own, which loads from a few files instead of dozens. That saves about 12% of the
 * command's processor time. Its imports of the other commands lead nowhere, so bin/coppice.js uses it only for `chat`.
 */
const onlyChat = {
  name: 'only chat',
  setup: (bundler) =>
    bundler.onResolve({ filter: /^\.\.\/(commands|tui)\// }, ({ path, kind }) =>
      kind === 'dynamic-import' && path !== '../commands/chat' ? { path, external: true } : undefined,
    ),
};

/** The files of dist/, by name. The same sources give the same bytes. */
export async function bundle() {
  return withNotices(
    new Map((await Promise.all([bundleDashboard(), bundlePrograms(), databaseTemplate()])).flat()),
  );
}

async function bundlePrograms() {
  const workers = await Promise.all(
    Object.entries(WORKER_NAMES).map(([folder, name]) =>
      (name === 'pglite-worker' ? bundleDatabaseWorker : bundleWorker)(name, folder),
    ),
  );
  const [cli, chat, sdk, server] = await Promise.all([
    bundleProgram('cli', 'apps/cli/src/main.ts'),
    bundleProgram('chat', 'apps/cli/src/main.ts', { plugins: [onlyChat], minify: true }),
    bundleEntry('sdk', 'apps/sdk/src/main.ts'),
    bundleProgram('server', 'deploy/src/entry.ts', {
      plugins: [inlineAssets, readBuiltTemplate, namedProxyAgent, ...workers.map(({ plugin }) => plugin)],
    }),
  ]);
  return [
    ...workers.flatMap(({ files }) => files),
    ...cli,
    ...chat,
    ...sdk,
    ['sdk.d.ts', sdkDeclarations()],
    ...server,
  ];
}
